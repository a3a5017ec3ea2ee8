/* Makes a program that was built against another MPI load Holdfast's library instead. By default the LD_AUDIT library
 * in launcher/audit/ does that, and with --abi, LD_PRELOAD does. LD_LIBRARY_PATH would not work, because the loader
 * searches a program's DT_RPATH first. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Parses the value of --abi into `options->abi`. */
void hf_set_abi(struct hf_options *options, const char *option, const char *value);

/* Sets LD_AUDIT or LD_PRELOAD for each program that needs it. Call after hf_programs_complete, which fills in the
 * programs' environments. */
void hf_abi_apply(const struct hf_options *options);

/* If the program uses libasan, puts that first in LD_PRELOAD, since it must load before the undo log's library. */
void hf_abi_prepare_for_snapshots(Hf__App *app);

/* Returns the real path of the executable that the daemon will run for `app`, or NULL if this host lacks it. */
char *hf_program_locate(const Hf__App *app);
