#!/bin/sh
# Offers the plain command names in the two groups that Debian's Open MPI and MPICH use, below their priorities of 50
# and 40. The daemon is not enabled, since it needs a key first. One that runs is reloaded, which keeps its ranks.
set -eu

# offer GROUP COMMAND OTHER-COMMAND...
offer() {
    group=$1 main=$2
    shift
    for command in "$@"; do
        shift
        [ -e "/usr/bin/$command.holdfast" ] || continue
        [ "$command" = "$main" ] || set -- "$@" --slave "/usr/bin/$command" "$command" "/usr/bin/$command.holdfast"
        page=/usr/share/man/man1/$command
        [ ! -e "$page.holdfast.1.gz" ] || set -- "$@" --slave "$page.1.gz" "$command.1.gz" "$page.holdfast.1.gz"
    done
    update-alternatives --quiet --install "/usr/bin/$main" "$group" "/usr/bin/$main.holdfast" 10 "$@"
}

if [ "$1" = configure ] || [ "$1" = abort-remove ]; then
    offer mpi mpicc mpicxx mpic++ mpifort mpif90 mpif77
    offer mpirun mpirun mpiexec
    [ ! -d /run/systemd/system ] || systemctl daemon-reload || true
    if [ -d /run/systemd/system ] && systemctl is-active --quiet holdfastd.service; then
        systemctl reload holdfastd.service || true
    fi
fi
