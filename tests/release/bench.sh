#!/bin/bash
# The benchmark, at a tiny size: each case that starts quickly runs on all its peers, loses nothing,
# and has its targets judged. Whether they are met is no matter here.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

bench=${NCS_BUILD:-build}/bin/ncs-bench
# The case "batches" needs Python set up, and the others are slow to start.
left_out=' batches channels consumers idle replicated '
mapfile -t cases < <("$bench" --list | awk '/^Peers:/ { exit } /^ / { print $1 }')
((${#cases[@]} > 10)) || die "--list shows only: ${cases[*]}"

for name in "${cases[@]}"; do
    [[ $left_out != *" $name "* ]] || continue
    flags=(--case "$name" --events 100 --runs 1 --retries 0)
    [[ $name != languages ]] || flags+=(--peer c)
    table=$("$bench" "${flags[@]}" --output "$scratch/bench.json" --chart "$scratch/bench.svg")
    grep -q "\"name\": \"$name\"" "$scratch/bench.json" || die "the JSON lacks $name"
    grep -q ">$name: " "$scratch/bench.svg" || die "the chart lacks $name"
    [[ $name == curve || $name == languages ]] || grep -Eq '^  target (met|MISSED)' <<<"$table" ||
        die "$name has no verdict: $table"
done

table=$("$bench" --case typed --peer ncs --events 100 --runs 1 --retries 0)
[[ $table == *'target not judged'* ]] || die "a target was judged without its rival: $table"
