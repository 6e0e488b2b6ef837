# Bash completion for ncs, ncnaming and ncservice. It reads commands and flags from their --help.
# shellcheck shell=bash

# _ncs_offer WORDS: those that begin with $cur. Unlike compgen -W, this expands nothing in them.
_ncs_offer() {
    local word
    while read -r word; do
        if [[ $word && $word == "$cur"* ]]; then COMPREPLY+=("$word"); fi
    done <<<"$1"
}

# _ncs_offer_for PLACEHOLDER: what may stand where the help writes that.
_ncs_offer_for() {
    local site=() i before=
    case $1 in
    *DIR*) _filedir -d ;;
    *FILE*) _filedir ;;
    CHANNEL | CHANNELS)
        if [[ $1 == CHANNELS && $cur == *,* ]]; then before=${cur%,*},; fi
        for ((i = 1; i < cword; i++)); do
            case ${words[i]} in
            --naming | --key | --server-key) site+=("${words[i]}" "${words[i + 1]}") ;;
            --naming=* | --key=* | --server-key=*) site+=("${words[i]}") ;;
            esac
        done
        _ncs_offer "$(timeout 1 "$program" ls "${site[@]}" 2>/dev/null |
            awk -v before="$before" 'NR > 1 { print before $1 }')"
        ;;
    esac
}

# _ncs_placeholder FLAG: prints what stands for its value in $help, if it takes one.
_ncs_placeholder() {
    awk -F '  +' -v flag="$1" '$2 ~ /^-/ {
        count = split($2, parts, /,? /)
        if (parts[count] !~ /^-/ && (parts[1] == flag || parts[count - 1] == flag)) print parts[count]
    }' <<<"$help"
}

_ncs() {
    local cur prev words cword split program=${1/#\~\//$HOME/} command=() help choices
    _init_completion -s -n : || return

    # Until the words name a command, the help is a list of commands.
    while
        help=$("$program" "${command[@]}" --help 2>/dev/null) || return 0
        choices=$(sed -En '/^Commands:$/,/^$/s/^  (.*[^ ])  +.*/\1/p' <<<"$help")
        [[ $choices ]]
    do
        choices=$(cut -d ' ' -f $((${#command[@]} + 1)) <<<"$choices" | uniq)
        if ((cword == ${#command[@]} + 1)); then
            _ncs_offer "$choices"$'\n--help'
            return
        fi
        grep -qxFe "${words[${#command[@]} + 1]}" <<<"$choices" || return 0
        command+=("${words[${#command[@]} + 1]}")
    done

    # "schema" is a command, and also the first word of one.
    if [[ ${command[*]} == schema && ${words[2]} == check ]] && ((cword > 2)); then
        command+=(check)
        help=$("$program" "${command[@]}" --help 2>/dev/null) || return 0
    fi

    local placeholder usage at i
    placeholder=$(_ncs_placeholder "$prev")
    if [[ $placeholder || $split == true ]]; then
        _ncs_offer_for "$placeholder"
    elif [[ $cur == -* ]]; then
        _ncs_offer "$(sed -En 's/^ +(-., )?(--[a-z0-9-]+) .*/\2/p' <<<"${help%%$'\nExample:'*}")"
    else
        # "Usage:", the program and the command come before the operands.
        read -ra usage <<<"$help"
        at=$((${#command[@]} + 2))
        for ((i = ${#command[@]} + 1; i < cword; i++)); do
            if [[ ${words[i]} != -* ]]; then
                at=$((at + 1))
            elif [[ $(_ncs_placeholder "${words[i]}") ]]; then
                i=$((i + 1))
            fi
        done
        _ncs_offer_for "$(tr -d '[]' <<<"${usage[at]-}")"
    fi
}

complete -F _ncs ncs ncnaming ncservice
