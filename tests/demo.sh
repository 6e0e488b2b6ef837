#!/bin/bash
# The demo shows events in order on both sides of the crash, and leaves nothing behind.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

mkdir "$scratch/tmp"
# With job control the demo gets a process group of its own, in which any survivor will show.
set -m
TMPDIR=$scratch/tmp scripts/demo >"$scratch/out" &
demo=$!
set +m
wait "$demo" || die "the demo failed after printing: $(cat "$scratch/out")"
cat "$scratch/out"

counts() {
    sed -n "$1"'s/^ *event \([0-9]*\): [0-9.]* K.*/\1/p' "$scratch/out"
}
[[ $(counts '1,/^Killed/') == "$(seq 5)" ]] || die "events 1 to 5 did not come before the crash"
(($(counts '/^Restarted/,$' | wc -l) == 10)) || die "ten events did not come after the restart"
counts '' | sort --check --numeric-sort --unique || die "an event came twice or out of order"

[[ -z $(ls -A "$scratch/tmp") ]] || die "the demo left files behind"
if kill -0 -- "-$demo" 2>/dev/null; then die "the demo left processes behind"; fi
