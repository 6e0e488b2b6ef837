#!/bin/bash
# The benchmark, at a tiny size: each case that starts quickly runs on all its peers, loses nothing,
# and has its targets judged. Whether they are met is no matter here.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

PATH=$(dirname "${NCS_ETCD:-${NCS_BUILD:-build}/tests/system/etcd}"):$PATH
bench=${NCS_BUILD:-build}/bin/ncs-bench
# The case "batches" needs Python set up, and the others are slow to start.
left_out=' batches channels consumers idle replicated-random fail-over fail-over-sigstop '
mapfile -t cases < <("$bench" --list | awk '/^Peers:/ { exit } /^ / { print $1 }')
((${#cases[@]} > 10)) || die "--list shows only: ${cases[*]}"
without_target=' curve frames-read languages '
# What some cases must show, beside ncs.
declare -A peers=(
    [one-to-one]='ncs-tcp redis-unix nats-batched cyclone'
    [one-to-eight]='ncs-tcp redis-unix nats-batched cyclone'
    [latency]='ncs-tcp redis-unix cyclone zeromq'
    [request]='ncs-tcp nats'
    [large-64k]='ncs-tcp redis-unix cyclone'
    [large-1m]='ncs-tcp redis-unix cyclone'
    [frames]='ncs-borrowed ncs-tcp relay'
    [frames-to-eight]='ncs-borrowed ncs-tcp relay ncs-one ncs-borrowed-one'
    [frames-read]='ncs-borrowed ncs-tcp relay'
    [replicated]='jetstream'
    [curve]='ncs-tcp ncs-curve ncs-curve-tcp'
)
for name in "${!peers[@]}"; do
    [[ " ${cases[*]} " == *" $name "* ]] || die "--list lacks $name"
done

for name in "${cases[@]}"; do
    [[ $left_out != *" $name "* ]] || continue
    events=100
    [[ $name != frames* ]] || events=8
    flags=(--case "$name" --events "$events" --runs 1 --retries 0)
    [[ $name != languages ]] || flags+=(--peer c)
    [[ $name != fail-over* ]] || flags+=(--peer ncs --peer ncs-tcp)
    table=$("$bench" "${flags[@]}" --output "$scratch/bench.json" --chart "$scratch/bench.svg")
    grep -q "\"name\": \"$name\"" "$scratch/bench.json" || die "the JSON lacks $name"
    grep -q ">$name: " "$scratch/bench.svg" || die "the chart lacks $name"
    for peer in ${peers[$name]:-}; do
        grep -q "^  $peer: " <<<"$table" || die "$name lacks $peer: $table"
    done
    [[ $table != *'not judged'* || $name == languages ]] || die "$name lacks a peer of a target: $table"
    [[ $name != frames-to-eight || $table == *'target none'*' times ncs-borrowed-one'* ]] ||
        die "$name lacks the ratio for borrowed buffers: $table"
    [[ $without_target == *" $name "* ]] || grep -Eq '^  target (met|MISSED)' <<<"$table" ||
        die "$name has no verdict: $table"
done

table=$("$bench" --case typed --peer ncs --events 100 --runs 1 --retries 0)
[[ $table == *'target not judged'* ]] || die "a target was judged without its rival: $table"
