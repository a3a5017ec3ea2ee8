/* The world model's start and end, and questions about the environment. */
#pragma once

#include "libmpi/core/communicator.h"

int hf_init_thread(int required, int *provided);
int hf_finalize(void);
int hf_abort(int code);

int hf_get_library_version(char *version, int *length);
int hf_get_processor_name(char *name, int *length);
int hf_error_string(int code, char *text, int *length);
double hf_wtime(void);
