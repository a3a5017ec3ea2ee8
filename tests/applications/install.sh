#!/bin/sh
# Puts the programs for `make applications` in a folder. Debian's are only unpacked, so the system gets no other MPI.
# Usage: install.sh FOLDER
set -eu

mkdir -p "$1"
folder=$(cd "$1" && pwd)
if ! command -v micromamba >/dev/null; then
    echo "install.sh: conda-forge's packages need micromamba, which is not in PATH" >&2
    exit 1
fi

conda_forge() {
    action=$1
    shift
    micromamba "$action" --override-channels -c conda-forge "$@"
}

"$(dirname "$0")/../support/packages.sh" unpack "$folder/debian" netpipe-mpich2 scalapack-mpi-test \
    scalapack-test-common libscalapack-mpich2.2 libmpich12 libmpich-dev

if [ ! -x "$folder/python/bin/mpicc_abi" ]; then
    echo "Installing mpi4py, h5py and petsc4py from conda-forge into $folder/python"
    conda_forge create -q -y -p "$folder/python" 'mpich>=5' mpi4py 'h5py=*=mpi_mpich*' petsc4py 'petsc=*=real_*'
fi

# LAMMPS asks for a build of mlip that the channel lacks, and does not load it. So it is installed by its address, over
# the libraries that it does load.
if [ ! -x "$folder/lammps/bin/lmp" ]; then
    echo "Installing LAMMPS from conda-forge into $folder/lammps"
    conda_forge create -q -y -p "$folder/lammps" mpich=4 python=3.10 kim-api fftw 'hdf5=1.14.3=mpi_mpich*' \
        'libnetcdf=4.9.2=mpi_mpich*' n2p2=2.2.0 libpnetcdf=1.13.0 libjpeg-turbo libpng libcblas liblapack
    address=$(conda_forge search --json 'lammps=2024.02.07=cpu_*mpi_mpich*' |
        python3 -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])')
    micromamba install -q -y -p "$folder/lammps" "$address"
fi
