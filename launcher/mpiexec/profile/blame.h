#pragma once

#include "launcher/mpiexec/profile/summary.h"

/* Returns, by index, for how many nanoseconds each rank made the others wait. The caller frees the array. */
double *hf_blame(const struct hf_profiled_job *job);
