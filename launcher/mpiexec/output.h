/* Writes the ranks' output to mpiexec's streams. If asked, it labels each line and writes files for each rank. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Stores the options, and makes the directory for --output-filename if there is one. Exits if it cannot. */
void hf_output_prepare(const struct hf_output_options *options);

/* Queues a rank's output for writing, unless it is a duplicate. Either way, `done(data)` is called once everything
 * queued so far has been written. */
void hf_output_write(const Hf__Output *output, void (*done)(void *data), void *data);
