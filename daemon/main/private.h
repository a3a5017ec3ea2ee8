/* The life of a private daemon: its launcher sets it up over standard input, and it exits when its job ends. */
#pragma once

#include <stdbool.h>

/* Serves the launcher on standard input and output. */
bool hf_private_start(void);

/* Makes the daemon exit after SIGTERM. If the job has finished, the daemon first waits briefly, so that the job's
 * status reaches the other daemons. */
void hf_private_stop(void);
