/* Ranks and all their descendants end with the daemon. A daemon that exits kills them itself. If the daemon is killed,
 * a small reaper process kills them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Call before there are threads. The reaper overwrites `argv`, so that it is not mistaken for the daemon. */
bool hf_reaper_start(char **argv);

/* NAME=VALUE for each rank's environment. It tells this daemon's processes from those of its next incarnation. */
const char *hf_reaper_mark(void);

/* Kills what a finished job has left running outside its ranks' process groups. */
void hf_reaper_end_job(uint64_t job);

/* Whether the process's environment shows that it descends from one of this daemon's ranks in `job`, or in any job if
 * that is 0. It may block, and any thread may call it. */
bool hf_reaper_descends_from_rank(pid_t pid, uint64_t job);

/* Lists the daemon's children, including adopted orphans but not the reaper. The caller frees the list. */
pid_t *hf_reaper_list_children(size_t *count);

void hf_reaper_add_group(pid_t group);
void hf_reaper_remove_group(pid_t group);

/* Kills and reaps every descendant, the reaper included. */
void hf_reaper_kill_descendants(void);
