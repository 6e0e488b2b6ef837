#!/bin/bash
# libncs keeps the binary interface of its baseline, and can still grow. The second half shows, on a
# small library built from edited headers, which changes the comparison lets through.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh
build=${NCS_BUILD:-build}
read -ra cc <<<"${CC:-cc}"

if (($(getconf LONG_BIT) != 64)); then
    echo "skipped: the baseline is of a 64-bit machine"
    exit 77
fi

scripts/abi compare tests/data/abi/libncs.abi "$build/lib/libncs.so.0" ||
    die "this breaks programs built for an earlier release; see docs/reference/compatibility.md"

# A member put into such padding later would lie within the size that older programs give.
padding_at_an_end() {
    "${cc[@]}" -I"$1" -fsyntax-only -Wpadded -include ncs.h -include ncs/binding.h -xc /dev/null 2>&1 |
        grep -E '/ncs/.*padding (struct size|size of)'
}
if padding_at_an_end "$build/include"; then die "a public struct may not end in padding"; fi

cat >"$scratch/library.c" <<'END'
#include <ncs.h>
NCS_API ncs_status ncs_probe(ncs_client *client, const ncs_consumer_options *options,
                             ncs_property *property, int timeout_ms) { return NCS_OK; }
NCS_API int ncs_other(void) { return 1; }
END

# library_after SCRIPT: builds it from sources that sed has edited.
library_after() {
    rm -rf "$scratch/edited"
    mkdir "$scratch/edited"
    cp -R "$build/include" "$scratch/library.c" "$scratch/edited"
    sed -i -E "$1" "$scratch"/edited/{library.c,include/ncs/*.h}
    "${cc[@]}" -g -shared -fPIC -I"$scratch/edited/include" "$scratch/edited/library.c" \
        -o "$scratch/library.so"
}

# verdict passes|fails SCRIPT. Bit 2 of abidiff's status is a change, and the lower ones are errors.
verdict() {
    local status=0
    library_after "$2"
    scripts/abi describe "$scratch/library.so" >"$scratch/after"
    if cmp -s "$scratch/before" "$scratch/after"; then die "$2 changes nothing"; fi
    scripts/abi compare "$scratch/before" "$scratch/library.so" >"$scratch/report" || status=$?
    case "$1 $status" in
    "passes 0" | "fails 4" | "fails 12") ;;
    *) die "$2 gives status $status, where the comparison $1: $(cat "$scratch/report")" ;;
    esac
}

library_after ''
scripts/abi describe "$scratch/library.so" >"$scratch/before"
append='s/^\} ncs_consumer_options;/uint64_t later; &/'
verdict passes "$append"
verdict passes 's/^\} ncs_loss;/uint64_t later; &/'
verdict passes 's/^\} ncs_supplier_notice;/uint64_t later; &/'
verdict passes 's/^\} ncs_status;/NCS_LATER = 99 &/'
verdict passes 's/^NCS_API int ncs_other/NCS_API int ncs_later(void) { return 2; } &/'
verdict fails '/ncs_other/d'
verdict fails 's/int timeout_ms\) \{/long timeout_ms) {/'
verdict fails 's/NCS_FULL = 11/NCS_FULL = 99/'
verdict fails 's/^\} ncs_property;/uint64_t later; &/'
verdict fails 's/^ +ncs_pool \*pool;/uint64_t later; &/'
verdict fails 's/^ +bool watch;/& bool later;/'
verdict fails 's/char \*durable;/char *group;/; t; s/char \*group;/char *durable;/'
verdict fails "$append; s/uint64_t max_events;/uint32_t max_events;/"
verdict fails "$append; s/(void ncs_run_fn\()ncs_run run, /\1/"

library_after 's/^\} ncs_consumer_options;/bool later; &/'
padding_at_an_end "$scratch/edited/include" >/dev/null || die "padding at an end goes unnoticed"
