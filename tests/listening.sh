#!/bin/bash
# Where the daemons and the browser listen: names, IPv6, several endpoints and Unix sockets.
# It runs in namespaces of its own, with its own host name, /etc/hosts and ports.
set -euo pipefail
if [[ ${1-} != inside ]]; then exec unshare --map-root-user --mount --net --uts "$0" inside; fi
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

bin=${NCS_BUILD:-build}/bin
export XDG_STATE_HOME=$scratch
ip link set lo up
hostname console
cat >"$scratch/hosts" <<END
::1 localhost six
127.0.0.1 localhost
127.0.1.1 console partly
192.0.2.1 partly other
fd00::9 partly
END
echo 'hosts: files' >"$scratch/nsswitch.conf"
mount --bind "$scratch/hosts" /etc/hosts
mount --bind "$scratch/nsswitch.conf" /etc/nsswitch.conf

pids=()
log=$scratch/log

# await LOG PID: succeeds once the program is ready, and fails if it ends first.
await() {
    local deadline=$((SECONDS + 30))
    until grep -qsx ready "$1"; do
        kill -0 "$2" 2>/dev/null || return 1
        ((SECONDS < deadline)) || die "not ready: $(cat "$1")"
        sleep 0.01
    done
}

# listens PATTERN PROGRAM...: starts it, and compares where it says that it listens.
listens() {
    rm -f "$log"
    "$bin/$2" "${@:3}" 2>"$log" &
    pids+=($!)
    await "$log" $! || die "${*:2} did not start: $(cat "$log")"
    # shellcheck disable=SC2053 # it is a pattern
    [[ $(sed -n 's/.*listening on //p' "$log" | xargs) == $1 ]] || die "not on $1: $(cat "$log")"
}

stop() {
    kill "${pids[@]}"
    for pid in "${pids[@]}"; do wait "$pid"; done
    pids=()
}

# refuses STATUS TEXT ENDPOINT: both daemons do.
refuses() {
    local program status
    for program in ncnaming ncservice; do
        status=0
        timeout 30 "$bin/$program" --listen "$3" 2>"$log" || status=$?
        if ((status != $1)) || ! grep -qF "$2" "$log"; then die "$3 gave $status: $(cat "$log")"; fi
    done
}

answers() {
    for endpoint; do "$bin/ncs" names --naming "$endpoint" >/dev/null; done
}

listens 'tcp://127.0.0.1:7300 tcp://?::1?:7300' ncnaming --listen tcp://localhost:7300
answers tcp://127.0.0.1:7300 'tcp://[::1]:7300'
refuses 1 'the port is in use' tcp://six:7300
listens 'tcp://127.0.1.1:7301' ncnaming --listen tcp://console:7301,tcp://partly:7301
listens "tcp://?::1?:7302 tcp://127.0.0.1:7303 ipc://$scratch/service" ncservice \
    --naming tcp://127.0.0.1:7300 --data "$scratch/data" \
    --listen "tcp://six:7302, tcp://lo:7303, ipc://$scratch/service"
"$bin/ncs" pub fridge Tick '{}' --naming 'tcp://[::1]:7300'
for host in localhost console six partly '[::1]'; do
    listens 'http://*' ncs browse --naming tcp://127.0.0.1:7300 --listen "$host:0"
done
listens 'tcp://127.0.0.1:7400 tcp://?::1?:7400 tcp://?::1?:7401 http://console:7402/' \
    ncs up --listen tcp://localhost:7400 --service-listen 'tcp://[::1]:7401' \
    --browser-listen console:7402 --data "$scratch/up"
"$bin/ncs" pub fridge Tick '{}' --naming tcp://127.0.0.1:7400
"$bin/ncs" reload --naming tcp://localhost:7400 >/dev/null
"$bin/ncs" reload --naming tcp://localhost:7300 >/dev/null
refuses 1 'the name "nobody" does not resolve' tcp://nobody:7500
refuses 1 'the name of another host' tcp://other:7500
refuses 2 'is open to other hosts' 'tcp://localhost:7500,tcp://[::]:7501'

# A live socket and an ordinary file are left alone.
refuses 1 'the path is in use' "ipc://$scratch/service"
[[ -S $scratch/service ]] || die "the socket is gone"
stop
echo precious >"$scratch/file"
refuses 1 'not a socket' "ipc://$scratch/file"
[[ $(cat "$scratch/file") == precious ]] || die "the file was changed"

# Of daemons that start at once one listens, also on the socket that the last round's has left.
for round in 1 2 3; do
    rivals=()
    for i in 0 1 2 3; do
        "$bin/ncnaming" --listen "ipc://$scratch/naming" 2>"$log.$round.$i" &
        rivals+=($!)
    done
    for i in 0 1 2 3; do
        if await "$log.$round.$i" "${rivals[i]}"; then
            pids+=("${rivals[i]}")
        else
            grep -q 'the path is in use' "$log.$round.$i" || die "$(cat "$log.$round.$i")"
        fi
    done
    ((${#pids[@]} == 1)) || die "${#pids[@]} daemons listen on one path"
    answers "ipc://$scratch/naming"
    stop
done
