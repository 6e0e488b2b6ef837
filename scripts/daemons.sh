#!/bin/bash
# For scripts to source: a scratch folder, and programs in the background that end with the script.

scratch=$(mktemp -d)

clean_up() {
    local pid
    # The youngest first, so that clients leave before their daemons do.
    for pid in $(jobs -p | tac); do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP PIPE

die() {
    echo "$*" >&2
    exit 1
}

# await_ready NAME PID: waits for the line "ready" in $scratch/NAME.log.
await_ready() {
    local deadline=$((SECONDS + 30))
    until grep -qsx ready "$scratch/$1.log"; do
        if ! kill -0 "$2" 2>/dev/null || ((SECONDS > deadline)); then
            die "$1 did not get ready: $(cat "$scratch/$1.log")"
        fi
        sleep 0.05
    done
}

# start_daemon NAME COMMAND...: returns once it is ready. Its process is then $!.
start_daemon() {
    local name=$1
    shift
    rm -f "$scratch/$name.log"
    "$@" 2>"$scratch/$name.log" &
    await_ready "$name" $!
}

# endpoint_of NAME
endpoint_of() {
    sed -n 's/.*listening on \(tcp:[^ ]*\).*/\1/p' "$scratch/$1.log" | head -n 1
}

# start_naming BIN_FOLDER: on a free loopback port, which NCS_NAMING then holds.
start_naming() {
    unset NCS_CDB
    start_daemon naming "$1/ncnaming" --listen 'tcp://127.0.0.1:*'
    NCS_NAMING=$(endpoint_of naming)
    export NCS_NAMING
}

# start_service BIN_FOLDER
start_service() {
    start_daemon service "$1/ncservice" --naming "$NCS_NAMING" --data "$scratch/data"
}
