/* The names of the Holdfast libraries that mpiexec and its audit library load in place of another MPI's libraries. */
#pragma once

#define HF_AUDIT_LIBRARY "libholdfast_audit.so"
#define HF_STANDARD_LIBRARY "libmpi_abi.so.1"

/* The libraries with MPICH's ABI, which are in lib/mpich. */
#define HF_MPICH_LIBRARIES "libmpi.so.12", "libmpifort.so.12", "libmpicxx.so.12", "libmpich.so.12", "libmpichfort.so.12"

/* A process that has one of these environment variables was started by another launcher, so it belongs to that
 * launcher's job. */
#define HF_LAUNCHER_VARIABLES "PMIX_RANK=", "PMI_RANK=", "PMI_ID="
