#!/bin/bash
# Under each limit on descriptors that is too low, every program says so, and none aborts or hangs.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

bin=${NCS_BUILD:-build}/bin
log=$scratch/limited.log
start_naming "$bin"
start_service "$bin"

prlimit --nofile=21 timeout -s KILL 30 "$bin/ncservice" --data "$scratch/other" 2>"$log" || true
grep -q 'raise "ulimit -n"' "$log" || die "a service took a limit that poll refuses: $(cat "$log")"

# The programs inherit these, so that the daemons get past that check and run out at each later step.
for ((fd = 3; fd < 32; fd++)); do eval "exec $fd</dev/null"; done

# sweep COMMAND...: raises the limit until it gets ready or succeeds. The loader needs one.
sweep() {
    local limit pid status deadline
    for ((limit = 33; limit < 100; limit++)); do
        : >"$log"
        prlimit --nofile="$limit" "$@" >/dev/null 2>"$log" &
        pid=$! status=0 deadline=$((SECONDS + 30))
        # A service outlasts failing to reach naming, so that one has to be stopped.
        while kill -0 "$pid" 2>/dev/null && ! grep -Eq '^ready$|warning: .*open files' "$log"; do
            ((SECONDS < deadline)) || die "$* hangs with $limit descriptors: $(cat "$log")"
            sleep 0.01
        done
        kill "$pid" 2>/dev/null || true
        wait "$pid" || status=$?
        ((status <= 1)) || die "$* ended with $status with $limit descriptors: $(cat "$log")"
        if grep -q 'Too many open files' "$log"; then continue; fi
        ((status == 0)) || die "$* hid the cause with $limit descriptors: $(cat "$log")"
        ((limit > 33)) || die "$* needs no descriptors"
        return
    done
    die "$* does not work with $limit descriptors: $(cat "$log")"
}

sweep "$bin/ncnaming" --listen 'tcp://127.0.0.1:*'
sweep "$bin/ncservice" --name other --data "$scratch/other"
sweep "$bin/ncs" pub fridge Tick '{}'
sweep "$bin/ncs" sub fridge
sweep "$bin/ncs" browse --listen 127.0.0.1:0
