/* Runs a program that was built against another MPI on ours: through the audit library (launcher/audit/), or with
 * --abi by preloading. LD_LIBRARY_PATH would not do, because a program's DT_RPATH comes before it. */
#pragma once

#include "launcher/mpiexec/options.h"

/* The handler of --abi. */
void hf_set_abi(struct hf_options *options, const char *option, const char *value);

/* Sets LD_AUDIT or LD_PRELOAD for each program that needs it. Call after hf_programs_complete. */
void hf_abi_apply(const struct hf_options *options);
