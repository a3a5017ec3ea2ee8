/* The ranks' output on its way to mpiexec's streams: labels for its lines, and files for each rank. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Exits if the directory for the files cannot be made. */
void hf_output_prepare(const struct hf_output_options *options);

/* Writes a rank's output, unless it is a duplicate, and then calls `done` as hf_console_write does. */
void hf_output_write(const Hf__Output *output, void (*done)(void *data), void *data);
