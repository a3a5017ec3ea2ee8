/* The life of a private daemon: its launcher sets it up over standard input, and it exits when its job ends. */
#pragma once

#include <stdbool.h>

/* Serves the launcher on standard input and output. */
bool hf_private_start(void);

/* Exits after SIGTERM. If the job has finished, the daemon first waits for its status to reach the other daemons. */
void hf_private_stop(void);
