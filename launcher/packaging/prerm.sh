#!/bin/sh
set -eu

rm -rf /usr/lib/holdfast/lib/python/holdfast/__pycache__
if [ "$1" = remove ]; then
    [ ! -d /run/systemd/system ] || systemctl disable --quiet --now holdfastd.service || true
    update-alternatives --quiet --remove mpi /usr/bin/mpicc.holdfast
    update-alternatives --quiet --remove mpirun /usr/bin/mpirun.holdfast
fi
