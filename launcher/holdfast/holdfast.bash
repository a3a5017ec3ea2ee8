# Bash completion for holdfast. Commands and options come from its help, so they cannot fall behind.
# shellcheck shell=bash

# Offers the lines of standard input. They are never expanded, as compgen -W would do.
_holdfast_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

_holdfast() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} command='' wanted='' where=() i
    [[ $program != \~/* ]] || program=$HOME/${program:2}
    [[ $word != = ]] || word=
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} != = ]] || continue
        if [[ $wanted ]]; then
            [[ $wanted != --socket ]] || where=(--socket "${COMP_WORDS[i]}")
            wanted=
            continue
        fi
        case ${COMP_WORDS[i]} in
        --socket | --job | --rank | --signal | -s | --reason | --interval | --since | --user) wanted=${COMP_WORDS[i]} ;;
        --private) where=(--private) ;;
        -* | help) ;;
        *) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done
    [[ $wanted || $word != -* ]] || wanted=option
    case ${wanted:-$command} in
    '') _holdfast_offer "$word" < <("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') ;;
    option)
        _holdfast_offer "$word" < <("$program" ${command:+"$command"} --help 2>/dev/null |
            sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')
        ;;
    --signal | -s) _holdfast_offer "${word^^}" < <(compgen -A signal | sed -n 's/^SIG//p') ;;
    --socket | keygen | rekey | checkpoints) compopt -o default 2>/dev/null ;;
    --job | ranks | groups | windows | why | stacks | logs | wait | events | kill)
        _holdfast_offer "$word" < <("$program" jobs "${where[@]}" --json 2>/dev/null |
            sed -n 's/^  {"id": "\([0-9a-f]*\)".*"readable": true.*/\1/p')
        ;;
    drain | resume | evict | forget | upgrade)
        _holdfast_offer "$word" < <("$program" nodes "${where[@]}" --json 2>/dev/null |
            sed -n 's/^  {"name": "\([A-Za-z0-9._-]*\)".*/\1/p')
        ;;
    esac
    return 0
}

complete -F _holdfast holdfast
