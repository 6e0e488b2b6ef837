#!/bin/bash
# The manual's links and anchors lead somewhere, and its flags and C names are the product's.
# shellcheck disable=SC2016 # the backquotes are Markdown's
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

build=${NCS_BUILD:-build}
pages=(./*.md docs/*.md docs/*/*.md)

prose_of() {
    awk '/^```/ { code = !code; next } !code' "$1"
}

# As GitHub makes them from the headings.
anchors_of() {
    prose_of "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }'
}

# report_unknown TEXT FILE: says that of each line of standard input that is not in the file.
report_unknown() {
    sort -u | { grep -vxFf "$2" || true; } | sed "s|^|$1: |"
}

check_links() {
    local page=$1 link path target
    for link in $(prose_of "$page" | sed 's/`[^`]*`//g' | grep -oP '\]\(\K(?!https?:)[^)]+'); do
        path=${link%%#*}
        target=$(dirname "$page")/${path:-$(basename "$page")}
        if [[ ! -e $target ]]; then
            echo "$page links to no file: $link"
        elif [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors_of "$target")"; then
            echo "$page links to no heading: $link"
        fi
    done
}

flags_in() {
    grep -ohP -- '(?<![\w-])--[a-z]+(-[a-z]+)*(?![\w-])' "$@"
}

help_of_all() {
    local command
    "$build/bin/ncnaming" --help
    "$build/bin/ncservice" --help
    "$build/bin/ncs" --help | sed -nE '/^Commands:$/,/^$/s/^  (\w+( \w+)?)  .*/\1/p' |
        while read -ra command; do "$build/bin/ncs" "${command[@]}" --help; done
}

help_of_all | flags_in >"$scratch/flags"
flags_in docs/reference/command-line.md docs/operating/cluster.md >"$scratch/documented"
# Metrics and environment variables are named like the C API's functions and constants.
grep -rohE '\b(ncs|NCS)_\w+' "$build/include" clients/{browser,cli,monitor} mk packaging \
    clients/python/pytest_ncservice tests/system/harness.h >"$scratch/names"

{
    for page in "${pages[@]}"; do check_links "$page"; done
    for page in docs/*.md docs/*/*.md; do grep -qF "]($page)" README.md || echo "README.md lacks $page"; done
    report_unknown "an undocumented flag" "$scratch/documented" <"$scratch/flags"
    grep -v protoc docs/reference/command-line.md | flags_in | report_unknown "no such flag" "$scratch/flags"
    grep -ohE '\b(ncs|NCS)_\w*[[:alnum:]]\b' "${pages[@]}" | report_unknown "no such name" "$scratch/names"
} >"$scratch/faults"
[[ ! -s $scratch/faults ]] || die "$(cat "$scratch/faults")"
