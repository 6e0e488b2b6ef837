#!/bin/bash
# The fail-over demo's count adds up across the crash, and it leaves nothing behind.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

mkdir "$scratch/tmp"
# With job control the demo gets a process group of its own, in which any survivor will show.
set -m
TMPDIR=$scratch/tmp scripts/demo-cluster >"$scratch/out" &
demo=$!
set +m
wait "$demo" || die "the demo failed after printing: $(cat "$scratch/out")"
cat "$scratch/out"

sed -n '/^Killed/,$p' "$scratch/out" | grep -q '^Published 1000, handled 1000:' ||
    die "the count did not add up after the crash"
[[ -z $(ls -A "$scratch/tmp") ]] || die "the demo left files behind"
if kill -0 -- "-$demo" 2>/dev/null; then die "the demo left processes behind"; fi
