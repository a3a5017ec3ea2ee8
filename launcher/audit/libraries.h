/* What mpiexec and its audit library agree on. */
#pragma once

#define HF_AUDIT_LIBRARY "libholdfast_audit.so"
#define HF_STANDARD_LIBRARY "libmpi_abi.so.1"

/* The value of --abi, for an MPI library that shows its ABI neither by its name nor by its symbols. */
#define HF_ABI_VARIABLE "HOLDFAST_ASSUMED_ABI="

/* A process that has one of these environment variables was started by another launcher, so it belongs to that
 * launcher's job. */
#define HF_LAUNCHER_VARIABLES "PMIX_RANK=", "PMI_FD=", "PMI_ID="
