/* The life of a standing daemon: it starts from its settings and its state, leaves on SIGTERM, and after an eviction
 * runs itself again as a new incarnation. Both functions exit after saying why, if they must. */
#pragma once

/* Reads the settings. Call before the reaper starts. */
void hf_standing_prepare(char **argv);

void hf_standing_start(void);
