/* MPIX_Checkpoint_delete. The daemons first drop the checkpoint from memory and stop writing it to disk. The calling
 * rank then removes its files. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/checkpoint/checkpoint.h"
#include "libmpi/checkpoint/directory.h"
#include "libmpi/checkpoint/source.h"
#include "libmpi/client/job_requests.h"
#include "proto/base/crash_point.h"

enum { LISTING_PATIENCE_MS = 5 * 1000, REMOVAL_PATIENCE_MS = 60 * 1000 };

struct removal {
    struct hf_chore chore;
    char *checkpoint_path;
    bool is_whole;
};

static void remove_versions(struct hf_chore *chore)
{
    struct removal *removal = (struct removal *)chore;
    struct hf_saved_version *versions;
    size_t count;
    hf_saved_versions(removal->checkpoint_path, &versions, &count);
    /* If the caller has timed out, remove nothing: the listing may include versions saved after the delete returned.
     * Remove the oldest first, so that an interrupted removal never leaves an older version as the newest. */
    for (size_t left = chore->is_abandoned ? 0 : count; left--;)
        hf_saved_version_remove(removal->checkpoint_path, versions[left]);
    free(versions);
    rmdir(removal->checkpoint_path);
    removal->is_whole = hf_saved_versions(removal->checkpoint_path, &versions, &count);
    for (size_t i = 0; i < count; i++)
        removal->is_whole &= versions[i].partial;
    free(versions);
}

static void clear(struct hf_chore *chore)
{
    free(((struct removal *)chore)->checkpoint_path);
}

static bool remove_from_disk(const char *checkpoint_path)
{
    struct removal *removal = hf_allocate(sizeof *removal);
    *removal = (struct removal){.chore = {.work = remove_versions, .clear = clear},
                                .checkpoint_path = hf_format("%s", checkpoint_path)};
    hf_chore_start(&removal->chore);
    bool is_removed = hf_chore_await(&removal->chore, REMOVAL_PATIENCE_MS) && removal->is_whole;
    hf_chore_release(&removal->chore);
    return is_removed;
}

static int delete_from_memory(const char *name)
{
    uint64_t id = hf_context_propose();
    hf_job_request_delete_checkpoint(id, name);
    struct hf_answer *answer = hf_job_request_await(id);
    int error = hf_answer_error(answer, MPI_ERR_ARG);
    free(answer);
    HF_CRASH_POINT("delete.decided");
    return error;
}

int hf_checkpoint_delete(const char *name)
{
    HF_TRY(hf_checkpoint_check_name(name));
    if (!*hf_state.welcome->checkpoint_directory)
        return delete_from_memory(name);
    struct hf_probe *probe = hf_probe_start(name, HF_IGNORE_MARK);
    bool was_listed = hf_chore_await(&probe->chore, LISTING_PATIENCE_MS) && probe->was_listed;
    int error = was_listed ? hf_provenance_check(name, probe->newest) : MPI_SUCCESS;
    if (!error && !(error = delete_from_memory(name)) && !(was_listed && remove_from_disk(probe->checkpoint_path)))
        hf_checkpoint_say(hf_format("the checkpoint '%s' is deleted from memory, but %s cannot be removed now", name,
                                    probe->checkpoint_path));
    hf_chore_release(&probe->chore);
    return error;
}
