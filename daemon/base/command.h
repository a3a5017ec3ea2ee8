/* Runs an administrator's command, or a program of the daemon's own. */
#pragma once

#include <stddef.h>

enum { HF_COMMAND_NOT_STARTED = -1, HF_COMMAND_TIMED_OUT = -2, HF_COMMAND_LIMIT_S = 30 };

/* Blocks, so call it in a thread. `input` is its standard input, or -1 for none. `text` gets the start of its output.
 * Returns its exit status as a shell gives it, or one of the values above. */
int hf_command_run(char *const *argv, int input, char *text, size_t size);
