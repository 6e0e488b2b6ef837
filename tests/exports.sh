#!/bin/bash
# libncs exports the functions of its public headers, and nothing else that could clash with a
# user's symbols. It does not use czmq, which would add hooks to the user's process.
set -euo pipefail
build=${NCS_BUILD:-build}

exported=$(nm --dynamic --defined-only --format=posix "$build/lib/libncs.so.0" | cut -d ' ' -f 1)
declared=$(cat "$build"/include/ncs/*.h | grep -v '^#' | tr '\n' ' ' |
    grep -oE 'NCS_API [^(;]*\(' | grep -oE '\bncs_[a-z0-9_]+\($' | tr -d '(')

diff --unified=0 --label declared <(sort <<<"$declared") --label exported <(sort <<<"$exported")

if grep czmq <(ldd "$build/lib/libncs.so.0") ||
    grep -E '^z(sys|sock|actor|cert|str|frame|msg)_' <(nm --dynamic --format=posix "$build/lib/libncs.so.0"); then
    echo "libncs uses czmq" >&2
    exit 1
fi
