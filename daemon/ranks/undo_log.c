#include "daemon/ranks/undo_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/owner.h"
#include "daemon/record/outcome.h"
#include "daemon/record/snapshots.h"
#include "proto/layout/checkpoint_format.h"
#include "proto/layout/undo.h"

#define PRELOAD "LD_PRELOAD="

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
    variables[2] = hf_format(HF_UNDO_ALL_VARIABLE "=%u", record->restarts);
    return 3;
}

void hf_undo_log_remove(const struct hf_job *job)
{
    const Hf__Record *record = job->record;
    const char *directory = job->spec->checkpoint_directory;
    bool has_snapshots = *directory && record->snapshots->last_version;
    if (!record->finished || !job->rank_count || !*job->spec->undo_directory ||
        !(job->spec->logs_files || record->snapshots->last_version) || (has_snapshots && hf_outcome_status(record)))
        return;
    char local[HF_UNDO_LOCAL_PATH_BYTES],
        *snapshots = has_snapshots ? hf_checkpoint_path(directory, HF_SNAPSHOT_NAME) : NULL;
    hf_undo_local_path(local, job->spec->undo_directory);
    /* A process does it, since storage may hang, and a private daemon exits with its job. */
    char *argv[] = {"rm", "-rf", "--", local, job->spec->undo_directory, snapshots, NULL};
    /* An mpiexec that knows of the shared files removes them itself, so that they are gone before its next job. */
    if (record->sink->node && !record->sink->to_log && !job->spec->detach &&
        (job->spec->logs_files || job->spec->resume_version))
        argv[4] = NULL;
    const Hf__Owner *owner = hf_owner_to_become(job);
    if (!fork()) {
        closefrom(0);
        if (setsid() >= 0 && hf_owner_become(owner))
            execv("/bin/rm", argv);
        _exit(1);
    }
    free(snapshots);
}
