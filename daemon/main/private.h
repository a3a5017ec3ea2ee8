/* The life of a private daemon: its launcher sets it up over standard input, and it goes with its job. */
#pragma once

#include <stdbool.h>

/* Serves the launcher on standard input and output. */
bool hf_private_start(void);

/* After SIGTERM. If the job has finished, the daemon first lets its status reach the others. */
void hf_private_stop(void);
