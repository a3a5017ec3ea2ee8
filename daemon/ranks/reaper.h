/* Makes sure that ranks and all their descendants end with the daemon. A daemon that exits normally kills them itself.
 * In case the daemon is killed, it forks a small helper process, the "reaper", which then kills them. */
#pragma once

#include "proto/wire/archive.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What a reaper shares with the one that replaces it in an upgrade. */
struct hf_reaper_lineage {
    uint64_t mark;
    int lease_fd;
};

/* Forks the reaper. `earlier` is NULL except after an upgrade. Call before starting any thread. The reaper overwrites
 * its copy of `argv`, so that it is not mistaken for the daemon in a list of processes. */
bool hf_reaper_start(char **argv, const struct hf_reaper_lineage *earlier);
struct hf_reaper_lineage hf_reaper_lineage(void);

/* Returns a NAME=VALUE to put in each rank's environment. It marks the processes that descend from this run of the
 * daemon, so that the reaper does not kill those of a later run. */
const char *hf_reaper_mark(void);

/* Has the reaper kill the processes that a finished job has left running outside its ranks' process groups. */
void hf_reaper_end_job(uint64_t job);

/* Whether the process's environment shows that it descends from one of this daemon's ranks in `job`, or in any job if
 * `job` is 0. This function may block, and any thread may call it. */
bool hf_reaper_descends_from_rank(pid_t pid, uint64_t job);

/* Lists the daemon's children, including adopted orphans but not the reaper. The caller frees the list. */
pid_t *hf_reaper_list_children(size_t *count);

void hf_reaper_add_group(pid_t group);
void hf_reaper_remove_group(pid_t group);

/* Kills and reaps every descendant, the reaper included. */
void hf_reaper_kill_descendants(void);

/* Loading ends the earlier reaper, so do it once the new one has all the process groups. */
void hf_reaper_serialize(struct hf_archive *archive);
