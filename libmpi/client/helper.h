/* Starts a helper, such as holdfastd or mpiexec, from inside the user's program. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Finds a program that is installed with this library, or in PATH if the library is linked statically. It does not
 * allocate. */
bool hf_helper_path(const char *name, char path[PATH_MAX]);

/* Runs the helper `argv[0]`, a program that is installed with this library. The helper must daemonize (fork, and exit
 * in the parent), so that the user's program is left with no unexpected child. `*channel`, which the caller closes, is
 * a socket connected to the helper's standard input, and also to its standard output if `answers_on_output` is set. */
int hf_helper_start(char *argv[], bool answers_on_output, int *channel);
