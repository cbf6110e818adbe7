# shellcheck shell=bash
# Bash completion for kiln. Commands, flags and operations are read from the program's own help.

_kiln_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$word")
}

# Prints the first word of each row under a heading of the help.
_kiln_rows() {
    sed -nE "/^$1/,/^\$/ s/^  (kiln )?([^ ]+).*/\\2/p" <<<"$help"
}

# Whether the word at the cursor is the first operand of kiln run.
_kiln_wants_job() {
    local i
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        = | : | @) ((++i)) ;; # Bash splits a flag's value at these
        -*) if _kiln_value_of "${COMP_WORDS[i]}" >/dev/null && [[ ${COMP_WORDS[i + 1]} != = ]]; then ((++i)); fi ;;
        *) return 1 ;;
        esac
    done
}

# Prints the kind of a flag's value, such as FILE. Fails for a flag that takes none.
_kiln_value_of() {
    [[ $1 =~ ^--?[A-Za-z][a-z-]*$ ]] &&
        sed -nE "s/^  $1 ([A-Z][^ ]*) .*/\\1/p; s/^  --[^ ]+ ([A-Z][^ ]*) .*\\($1\\)\$/\\1/p" <<<"$help" | grep .
}

_kiln() {
    local program=${1/#\~\//$HOME/} word=$2 flag=$3 command=${COMP_WORDS[1]} help value
    COMPREPLY=()
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        help=$("$program" --help)
        _kiln_offer "$(_kiln_rows Usage) --version"
        return
    fi
    help=$("$program" "$command" --help)
    value=$(_kiln_value_of "$flag")

    if [[ $flag == --devices || $command == selftest ]]; then
        _kiln_offer "auto cuda opencl cpu"
    elif [[ $value == DIR || $value == FOLDER ]]; then
        compopt -o dirnames
    elif [[ $value ]]; then
        [[ $value != FILE && $value != NAME=VALUE ]] || compopt -o default
    elif [[ $word == -* ]]; then
        case $command in
        serve | health | sign | run) _kiln_offer "$(_kiln_rows Flags) --help" ;;
        check) _kiln_offer "$(_kiln_rows Flags) --reload --help" ;;
        keygen) _kiln_offer --hash ;;
        esac
    elif [[ $command == run ]] && _kiln_wants_job; then
        _kiln_offer "${help##*Operations:} pipeline"
    elif [[ $command == run ]]; then
        compopt -o default
    fi
}

complete -F _kiln kiln
