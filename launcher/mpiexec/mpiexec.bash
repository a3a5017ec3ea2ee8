# Bash completion for mpiexec. The options come from its help, so they cannot fall behind.
# shellcheck shell=bash

# Sets `option` to the one whose value is being typed, and `in_program` once a program has been named.
_mpiexec_scan() {
    local i name values=0
    for ((i = 1; i < COMP_CWORD; i++)); do
        name=${COMP_WORDS[i]#-}
        name=${name#-}
        if [[ ${COMP_WORDS[i]} == : && $in_program ]]; then
            in_program=
        elif [[ $in_program ]]; then
            continue
        elif [[ ${COMP_WORDS[i]} == [=:@] ]]; then
            # Bash splits words at these, as in a:2 and node=1@2s.
            ((values)) || values=1
        elif ((values)); then
            values=$((values - 1))
        elif [[ ${COMP_WORDS[i]} == -* ]]; then
            option=$name
            case $name in
            env | genv | *mca) values=2 ;;
            np | c | H | hosts | f | machinefile | N | wd | rank-by) values=1 ;;
            *) [[ ! $help =~ $'\n  '--?"$name "[^\ ] ]] || values=1 ;;
            esac
        else
            in_program=yes
        fi
    done
    ((values)) || option=
}

_mpiexec() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} help option='' in_program='' choices=()
    [[ $program != \~/* ]] || program=$HOME/${program:2}
    [[ $word != = ]] || word=
    help=$("$program" --help 2>/dev/null)
    COMPREPLY=()
    _mpiexec_scan
    case $option in
    on-failure) choices=(-W 'abort continue restart rollback') ;;
    with-ft) choices=(-W 'no ulfm mpi') ;;
    bind-to) choices=(-W 'core none hwthread l3cache numa package') ;;
    map-by) choices=(-W 'slot node package numa') ;;
    abi) choices=(-W 'mpich openmpi standard none') ;;
    initial-errhandler) choices=(-W 'mpi_errors_are_fatal mpi_errors_abort mpi_errors_return') ;;
    host | hosts | H) choices=(-A hostname) ;;
    x | env | genv) choices=(-A export) ;;
    rank-by) choices=(-W 'slot node package numa') ;;
    agent) choices=(-A command) ;;
    '')
        if [[ $in_program ]]; then
            return 0
        elif [[ $word == -* ]]; then
            choices=(-W "$(sed -n 's/^  \(--*[a-z-]*\).*/\1/p' <<<"$help")")
        elif [[ $word && $word != */* ]]; then
            choices=(-A command)
        fi
        ;;
    esac
    ((${#choices[@]} == 0)) || mapfile -t COMPREPLY < <(compgen "${choices[@]}" -- "$word")
    return 0
}

# Where nothing is offered, bash completes file names.
complete -o default -F _mpiexec mpiexec mpirun
