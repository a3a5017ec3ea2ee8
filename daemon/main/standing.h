/* The life of a standing daemon: it starts from its settings and its state file, and leaves the cluster on SIGTERM.
 * After an eviction it re-executes itself as a new incarnation. On an error, the functions below print the cause and
 * exit. */
#pragma once

#include "daemon/main/upgrade.h"

/* Reads the settings. Call before hf_reaper_start forks the reaper process. */
void hf_standing_prepare(char **argv);

void hf_standing_start(struct hf_inheritance inheritance);
