#!/bin/bash
# The examples run on local channels with no daemon and write no file, and libncs needs no SQLite.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=$(realpath "${NCS_BUILD:-build}")

cd "$scratch"
export NCS_NAMING=local: HOME=$scratch XDG_STATE_HOME=$scratch TMPDIR=$scratch

printed=$("$build/examples/quickstart")
[[ $printed == 'difference: 3.7' ]] || die "the quick start printed: $printed"

printed=$("$build/examples/local")
[[ $printed == $'too warm: 4.0 K\ntoo warm: 5.0 K' ]] || die "the example printed: $printed"

[[ -z $(ls -A) ]] || die "the examples left files behind: $(ls -A)"

symbols=$(nm --dynamic "$build/lib/libncs.so.0")
[[ $symbols != *sqlite3_* ]] || die "libncs uses SQLite"
[[ $symbols != *ZSTD_* ]] || die "libncs uses zstd"
