/* Starting one of Holdfast's own programs from inside the user's. */
#pragma once

#include <stdbool.h>

/* Runs `argv[0]`, a program that is installed with this library. That program must daemonize (fork, and exit in the
 * parent), so that the user's program is left with no unexpected child. `*channel`, which the caller closes, is a
 * socket to the helper's standard input and, with `answers_on_output`, from its standard output. */
int hf_helper_start(char *argv[], bool answers_on_output, int *channel);
