/* Ranks and all their descendants end with the daemon. If it exits, it sees to that itself. If it is killed, a small
 * keeper process does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call before there are threads. `socket_path` identifies this daemon's processes by their environment. The keeper
 * overwrites `argv`, so that it is not mistaken for the daemon. */
bool hf_keeper_start(const char *socket_path, char **argv);

void hf_keeper_add_group(pid_t group);
void hf_keeper_remove_group(pid_t group);

/* Kills and reaps every descendant, the keeper included. */
void hf_keeper_kill_descendants(void);
