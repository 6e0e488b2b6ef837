#!/bin/bash
# The man pages and the bash completion say what the programs' own help says.
set -euo pipefail
# shellcheck source=scripts/daemons.sh
source scripts/daemons.sh

bin=${NCS_BUILD:-$PWD/build}/bin
packaging/write-manual "$bin" "$scratch/man"

words_of() {
    grep -oE '[^[:space:]]+' | sort -u
}

# check_page PROGRAM [COMMAND...]: it renders with no warning, and loses no word of the help.
check_page() {
    local name=$* text help lost
    text=$(groff -man -ww -Tascii -P-cbou "$scratch/man/${name// /-}.1" 2>"$scratch/warnings")
    [[ ! -s $scratch/warnings ]] || die "$name: $(cat "$scratch/warnings")"
    help=$("$bin/$1" "${@:2}" --help | sed -E 's/^(Usage|Flags|Example)://')
    lost=$(comm -23 <(words_of <<<"$help") <(words_of <<<"$text"))
    [[ -z $lost ]] || die "the page of $name lacks: $lost"
}

check_page ncnaming
check_page ncservice
check_page ncs pub
check_page ncs sub
check_page ncs request
check_page ncs dead
check_page ncs run terminate
commands=$("$bin/ncs" --help | sed -n '/^Commands:$/,/^$/p' | grep -c '^  ')
pages=("$scratch"/man/ncs-*.1)
((${#pages[@]} == commands)) || die "there are ${#pages[@]} pages for $commands commands"
grep -qF 'ncs\-cdb\-check (1)' "$scratch/man/ncs.1" || die "ncs(1) does not point to its commands"

# completes LINE OFFERS: what Tab offers at the end of the line, in any order.
completes() {
    local offers
    offers=$(PATH=$bin:$PATH COMP_LINE=$1 bash -s 2>&1 <<'END' | sort | xargs
source /usr/share/bash-completion/bash_completion
source packaging/completion.bash
compopt() { :; } # the real one works only at a prompt
spaced=${COMP_LINE//=/ = }
read -ra COMP_WORDS <<<"$spaced"
if [[ $COMP_LINE == *' ' ]]; then COMP_WORDS+=(''); fi
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE}
_ncs "${COMP_WORDS[0]}"
echo "${COMPREPLY[@]}" | tr ' ' '\n'
END
    )
    [[ $offers == "$2" ]] || die "\"$1\" completes to \"$offers\", not \"$2\""
}

completes 'ncs pu' 'pub purge'
completes 'ncs ru' 'run'
completes 'ncs run st' 'start stop'
completes 'ncs run stop --w' '--wait'
completes 'ncs sub fridge --d' '--discard --domain --durable'
completes 'ncs schema --f' '--force'
completes 'ncs schema check --ag' '--against --against-path'
completes 'ncs de' 'dead destroy'
completes 'ncs dead fridge --se' '--server-key --set-aside'
completes 'ncs nonsense --' ''
completes 'ncservice --me' '--memory'
completes 'ncnaming --cdb cd' 'cdb'
completes 'ncnaming --cdb=cd' 'cdb'
completes 'ncs cdb check cdb/ch' 'cdb/channels'
completes 'ncs pub c --proto schemas/fri' 'schemas/fridge.proto'
completes 'ncs pub c -I sche' 'schemas'

start_naming "$bin"
start_service "$bin"
"$bin/ncs" pub fridge Tick '{}'
"$bin/ncs" pub mount Tick '{}'
completes 'ncs info ' 'fridge mount'
completes 'ncs sub --count 1 --json m' 'mount'
completes 'ncs sub fridge,m' 'fridge,mount'
completes 'ncs request m' 'mount'
completes 'ncs sub --count ' ''
completes 'ncs sub fridge ' ''
line="ncs info --naming $NCS_NAMING f"
NCS_NAMING=local: completes "$line" 'fridge'
