/* Writes the ranks' output to mpiexec's streams. If asked, it labels each line and writes files for each rank. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Stores the options, and makes the directory for --output-filename if there is one. Exits if it cannot. */
void hf_output_prepare(const struct hf_output_options *options);

/* Writes a rank's output, unless it is a duplicate, and then calls `done` as hf_console_write does. */
void hf_output_write(const Hf__Output *output, void (*done)(void *data), void *data);
