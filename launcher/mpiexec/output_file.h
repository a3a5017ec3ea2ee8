/* The file for a detached job's output. The daemon on this machine writes it. */
#pragma once

#include "types.pb-c.h"

/* Makes --output absolute, and exits if it is not writable; an unwritable default file only gets a warning. Nothing is
 * changed on disk, since the job may yet be refused. */
void hf_output_file_check(Hf__JobSpec *spec);
