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

# Installs a package by its address, and so without what it asks for.
install_alone() {
    address=$(conda_forge search --json "$2" |
        python3 -c 'import json, sys; print(json.load(sys.stdin)["result"]["pkgs"][0]["url"])')
    micromamba install -q -y -p "$1" "$address"
}

"$(dirname "$0")/../support/packages.sh" unpack "$folder/debian" netpipe-mpich2 scalapack-mpi-test \
    scalapack-test-common libscalapack-mpich2.2 libmpich12 libmpich-dev

if [ ! -x "$folder/python/bin/mpicc_abi" ]; then
    echo "Installing mpi4py, h5py and petsc4py from conda-forge into $folder/python"
    conda_forge create -q -y -p "$folder/python" 'mpich>=5' mpi4py 'h5py=*=mpi_mpich*' petsc4py 'petsc=*=real_*'
fi

# LAMMPS asks for a build of mlip that the channel lacks, and does not load it. So it is installed over the
# libraries that it does load.
if [ ! -x "$folder/lammps/bin/lmp" ]; then
    echo "Installing LAMMPS from conda-forge into $folder/lammps"
    conda_forge create -q -y -p "$folder/lammps" mpich=4 python=3.10 kim-api fftw 'hdf5=1.14.3=mpi_mpich*' \
        'libnetcdf=4.9.2=mpi_mpich*' n2p2=2.2.0 libpnetcdf=1.13.0 libjpeg-turbo libpng libcblas liblapack
    install_alone "$folder/lammps" 'lammps=2024.02.07=cpu_*mpi_mpich*'
fi

"$(dirname "$0")/../support/packages.sh" unpack "$folder/debian-openmpi" hpcc lammps python3-mpi4py python3-numpy \
    openmpi-bin libopenmpi3 libopenmpi-dev

if [ ! -x "$folder/qe/bin/pw.x" ]; then
    echo "Installing Quantum ESPRESSO from conda-forge into $folder/qe"
    conda_forge create -q -y -p "$folder/qe" qe 'openmpi>=5'
fi

# The build of GROMACS for Open MPI asks for all of CUDA's toolkit, and loads only cuFFT.
if [ ! -e "$folder/gromacs/bin/gmx_mpi" ]; then
    echo "Installing GROMACS from conda-forge into $folder/gromacs"
    conda_forge create -q -y -p "$folder/gromacs" 'openmpi>=5' fftw libgomp libcufft cuda-version=12.9
    install_alone "$folder/gromacs" 'gromacs=2026.3=mpi_openmpi_*'
fi
