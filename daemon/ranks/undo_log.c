#include "daemon/ranks/undo_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/owner.h"
#include "daemon/record/outcome.h"
#include "daemon/record/snapshots.h"
#include "proto/layout/checkpoint_format.h"
#include "proto/layout/undo.h"

#define PRELOAD "LD_PRELOAD="

enum { REMOVAL_LIMIT_MS = 2000 };

/* Lets the daemon wait for the `rm` processes that remove undo logs. Each inherits the write end, so the read end
 * reaches end of file when all have exited. */
static int removals[2] = {-1, -1};

size_t hf_undo_log_variables(const struct hf_job *job, const Hf__App *app, char *variables[HF_UNDO_VARIABLES])
{
    const Hf__Record *record = job->record;
    const char *preloaded = "";
    bool restores = hf_record_is_restoring(record);
    /* A restored rank's wrapper script runs again, and what it changes must be undone even in a job that keeps no log.
     */
    if (!*job->spec->undo_directory || !(job->spec->logs_files || restores))
        return 0;
    for (size_t i = 0; i < app->n_environment; i++)
        if (!strncmp(app->environment[i], PRELOAD, strlen(PRELOAD)))
            preloaded = app->environment[i] + strlen(PRELOAD);
    variables[0] = hf_format(PRELOAD "%s%s%s", preloaded, *preloaded ? ":" : "", job->spec->undo_library);
    variables[1] = hf_format(HF_UNDO_VARIABLE "=%" PRIu64 ":%s", restores ? record->snapshots->version : 0,
                             job->spec->undo_directory);
    if (!record->snapshots->is_from_start || job->spec->policy != HF__POLICY__POLICY_ROLLBACK)
        return 2;
    variables[2] = hf_format(HF_UNDO_ALL_VARIABLE "=%u.%u", job->spec->attempt, record->restarts);
    return 3;
}

void hf_undo_log_remove(const struct hf_job *job)
{
    const Hf__Record *record = job->record;
    const char *directory = job->spec->checkpoint_directory;
    bool has_snapshots = *directory && record->snapshots->last_version;
    if (!record->finished || !job->rank_count || !*job->spec->undo_directory ||
        !hf_outcome_finished(record).had_snapshot || (has_snapshots && hf_outcome_status(record)))
        return;
    char local[HF_UNDO_LOCAL_PATH_BYTES],
        *snapshots = has_snapshots ? hf_checkpoint_path(directory, HF_SNAPSHOT_NAME) : NULL;
    hf_undo_local_path(local, job->spec->undo_directory);
    /* A process does it, since storage may hang. */
    char *argv[] = {"rm", "-rf", "--", local, job->spec->undo_directory, snapshots, NULL};
    /* An attached mpiexec removes the shared files itself, so that they are gone before its next job. */
    if (record->sink->node && !record->sink->to_log && !job->spec->detach)
        argv[4] = NULL;
    const Hf__Owner *owner = hf_owner_to_become(job);
    if ((removals[1] >= 0 || !pipe2(removals, O_CLOEXEC)) && !fork()) {
        dup2(removals[1], STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        if (setsid() >= 0 && hf_owner_become(owner))
            execv("/bin/rm", argv);
        _exit(1);
    }
    free(snapshots);
}

void hf_undo_log_await_removals(void)
{
    if (removals[1] < 0)
        return;
    close(removals[1]);
    hf_fd_is_ready(removals[0], POLLIN, REMOVAL_LIMIT_MS);
    close(removals[0]);
    removals[1] = -1;
}
