#!/bin/bash
# The real-time example delivers each of its readings, in order.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=${NCS_BUILD:-build}

start_naming "$build/bin"
start_service "$build/bin"
start_daemon sub "$build/bin/ncs" sub fridge --json --count 100 --idle 30s >"$scratch/events"
sub=$!
"$build/examples/realtime" || die "the example failed"
wait "$sub" || die "the consumer failed: $(cat "$scratch/sub.log")"
[[ $(sed 's/.*"count": *\([0-9]*\).*/\1/' "$scratch/events") == "$(seq 100)" ]] ||
    die "readings 1 to 100 did not come in order: $(cat "$scratch/events")"
