#!/bin/bash
# The manual's links lead somewhere, and its commands, flags and C names are the product's.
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
    grep -ohP -- '(?<![\w-])--[a-z]+(-[a-z]+)*(?![\w-])'
}

# The page's code: each line of its blocks, joined at backslashes, and each span in backquotes.
code_of() {
    awk '/^ *```/ { code = !code; next } code' "$1" | sed -e ':a' -e '/\\$/{ N; s/\\\n//; ba }'
    awk '/^ *```/ { code = !code; next } !code' "$1" | tr '\n' ' ' | grep -oP '`[^`]*`' | tr -d '`'
}

# Each call of one of the programs, without its quoted arguments. A unit's flags count as a call.
calls_in() {
    code_of "$1" |
        sed -E 's/^NCNAMING_FLAGS="/ncnaming /; s/^NCSERVICE_FLAGS="/ncservice /
                s/^NCS_BROWSE_FLAGS="/ncs browse /' |
        sed -E "s/'[^']*'|\"[^\"]*\"//g" |
        grep -oP '(?<![\w.-])(ncs|ncservice|ncnaming) [^|;&()#]*'
}

# Each flag that the page gives to a command is in the help of that command.
check_calls() {
    local page=$1 call program first second command
    while read -r call; do
        read -r program first second _ <<<"${call//:/ }"
        for command in "$program $first $second" "$program $first" "$program"; do
            [[ ! -f $scratch/help/$command ]] || break
        done
        flags_in <<<"$call" | report_unknown "$page: $command has no such flag" "$scratch/help/$command"
    done < <(calls_in "$page" | grep -e ' --[a-z]')
}

mkdir "$scratch/help"
"$build/bin/ncs" --help | sed -nE '/^Commands:$/,/^$/s/^  (\w+( \w+)?)  .*/ncs \1/p' >"$scratch/commands"
printf '%s\n' ncs ncnaming ncservice >>"$scratch/commands"
while read -ra command; do
    "$build/bin/${command[0]}" "${command[@]:1}" --help | flags_in >"$scratch/help/${command[*]}"
done <"$scratch/commands"
# "ncs --json" speaks of all the commands.
cat "$scratch/help/ncs "* >>"$scratch/help/ncs"
# A flag that stands alone in the text may also be the benchmark's, etcd's or Java's.
{
    cat "$scratch"/help/*
    grep -rohP '\{"\K[a-z-]+(?=", FLAG_)' bench | sed 's/^/--/'
    printf -- '--%s\n' auto-compaction-retention cert-file config-file quota-backend-bytes \
        snapshot-count enable-native-access
} >"$scratch/flags"
grep '^| `nc' docs/reference/command-line.md | cut -d '|' -f 2 | grep -oP '`\Knc[^`]+' >"$scratch/listed"
echo ncs >>"$scratch/listed"
# Metrics and environment variables are named like the C API's functions and constants.
grep -rohE '\b(ncs|NCS)_\w+' "$build/include" clients/{browser,cli,monitor} mk packaging \
    clients/python/pytest_ncservice tests/system/harness.h >"$scratch/names"

{
    for page in "${pages[@]}"; do check_links "$page"; done
    for page in docs/*.md docs/*/*.md; do grep -qF "]($page)" README.md || echo "README.md lacks $page"; done
    report_unknown "command-line.md lacks the command" "$scratch/listed" <"$scratch/commands"
    report_unknown "command-line.md lists no such command" "$scratch/commands" <"$scratch/listed"
    grep -v protoc docs/reference/command-line.md | flags_in | report_unknown "no such flag" "$scratch/flags"
    for page in "${pages[@]}"; do
        check_calls "$page"
        { code_of "$page" | grep '^--' | flags_in || true; } |
            report_unknown "$page: no such flag" "$scratch/flags"
    done
    grep -ohE '\b(ncs|NCS)_\w*[[:alnum:]]\b' "${pages[@]}" | report_unknown "no such name" "$scratch/names"
} >"$scratch/faults"
[[ ! -s $scratch/faults ]] || die "$(cat "$scratch/faults")"
