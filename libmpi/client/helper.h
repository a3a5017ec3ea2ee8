/* Starting one of Holdfast's own programs from inside the user's. */
#pragma once

#include <stdbool.h>

/* `argv[0]` names a program that is installed with this library. It must fork and let its parent exit, so that the
 * user's program is left with no unexpected child. The caller closes `*channel`, which is the helper's standard input
 * and, with `answers_on_output`, its standard output. */
int hf_helper_start(char *argv[], bool answers_on_output, int *channel);
