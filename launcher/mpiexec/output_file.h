/* Checks the file for a detached job's output before the job is submitted. This machine's daemon later writes it. */
#pragma once

#include "types.pb-c.h"

/* Makes the path of --output absolute, and exits if that file is not writable. Without --output, only warns if the
 * default file is not writable. Nothing is changed on disk, since the daemon may still refuse the job. */
void hf_output_file_check(Hf__JobSpec *spec);
