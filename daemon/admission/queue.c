#include "daemon/admission/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/admission/allotment.h"
#include "daemon/base/resources.h"
#include "daemon/record/spec.h"
#include "proto/base/crash_point.h"

enum {
    /* One user may have half of each. */
    QUEUED_JOB_LIMIT = 50 * 1000,
    QUEUED_BYTE_LIMIT = 512 * HF_MIB,
    COMMAND_BYTES_LIMIT = 4 * HF_KIB,
};

struct hf_queue_rules hf_queue_rules;
static struct hf_map locks; /* the descriptors that lock checkpoint directories, by job */

static uint64_t last_ms;

static uint32_t slot_limit_of(uint32_t uid)
{
    return hf_queue_rules.slots_per_user && uid ? hf_queue_rules.slots_per_user : UINT32_MAX;
}

char *hf_queue_check_rights(const Hf__JobSpec *spec, const Hf__Owner *owner)
{
    if (spec->priority > 0 && owner->uid != geteuid())
        return hf_format("only root may give a job a priority above 0");
    if (spec->oversubscribe && hf_queue_rules.forbids_oversubscription && owner->uid)
        return hf_format("only root may use --oversubscribe on this cluster");
    if (hf_spec_ranks(spec) > slot_limit_of(owner->uid))
        return hf_format("the job needs %" PRIu64 " slots, and a user may have at most %u", hf_spec_ranks(spec),
                         slot_limit_of(owner->uid));
    return NULL;
}

char *hf_queue_check_share(uint32_t uid, uint32_t ranks, uint32_t own_ranks)
{
    uint64_t used = hf_entries_usage(uid).started_ranks - own_ranks + hf_slots_reserved_by(uid);
    if (used + ranks > slot_limit_of(uid))
        return hf_format("its user has %" PRIu64 " slots in use, and may have %u", used, slot_limit_of(uid));
    return NULL;
}

char *hf_queue_obstacle(const Hf__JobSpec *settings, uint32_t uid, uint32_t ranks, uint32_t own_ranks)
{
    char *excess = hf_queue_check_share(uid, ranks, own_ranks);
    if (excess)
        return excess;
    if ((settings->oversubscribe ? 1 : ranks) > hf_slots_on_offer(settings, false))
        return hf_format("it needs nodes that are drained or down");
    return NULL;
}

void hf_job_info_name(Hf__JobInfo *info, const Hf__JobSpec *spec)
{
    const Hf__App *app = spec->apps[0];
    info->readable = true;
    info->name = hf_format("%.*s", COMMAND_BYTES_LIMIT, hf_spec_name(spec));
    for (size_t i = 0, bytes = 0; i < app->n_argv && bytes < COMMAND_BYTES_LIMIT; bytes += strlen(app->argv[i++]) + 1)
        *HF_APPEND(info->command, info->n_command) =
            hf_format("%.*s", (int)(COMMAND_BYTES_LIMIT - bytes), app->argv[i]);
}

Hf__Entry *hf_entry_make(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner)
{
    /* Jobs that this daemon takes within a millisecond keep their order. */
    last_ms = HF_MAX(last_ms + 1, hf_wall_clock_us() / 1000);
    Hf__JobSpec settings = *spec;
    settings.n_apps = settings.input.len = settings.roster.len = settings.checkpoint_inputs.len = 0;
    Hf__JobInfo *info =
        HF_NEW_MESSAGE(JobInfo, job_info, .id = id, .uid = owner->uid, .state = HF__JOB_INFO__STATE__QUEUED,
                       .ranks = (uint32_t)hf_spec_ranks(spec), .priority = spec->priority, .submitted_ms = last_ms,
                       .time_limit_ms = spec->time_limit_ms, .policy = hf_format("%s", hf_spec_policy_name(spec)));
    hf_job_info_name(info, spec);
    return HF_NEW_MESSAGE(Entry, entry, .info = info, .settings = hf_message_copy(&settings),
                          .spec = hf_message_encode(spec), .owner = hf_message_copy(owner));
}

static bool has_room(int64_t uid, uint64_t bytes, unsigned share)
{
    struct hf_usage usage = hf_entries_usage(uid);
    return usage.queued_jobs < QUEUED_JOB_LIMIT / share &&
           usage.queued_bytes + bytes <= hf_memory_bound(QUEUED_BYTE_LIMIT) / share;
}

static char *check(const Hf__JobSpec *spec, const Hf__Entry *entry)
{
    char *problem = hf_allot_check_names(spec);
    if (problem)
        return problem;
    if (hf_daemon.cluster->standing != HF_RUNNING)
        return hf_format("this node is not in touch with its cluster");
    if (!entry->info->ranks)
        return hf_format("a job for the queue must say how many ranks it has, with -n");
    if (!spec->oversubscribe && entry->info->ranks > hf_slots_on_offer(spec, true))
        return hf_format("the job needs %u slots, and can never have more than %" PRIu64, entry->info->ranks,
                         hf_slots_on_offer(spec, true));
    if (!has_room(entry->info->uid, entry->spec.len, 2) || !has_room(HF_ANY_USER, entry->spec.len, 1))
        return hf_format("the queue is full: it takes %d jobs and %d MiB, and half of that from one user",
                         QUEUED_JOB_LIMIT, QUEUED_BYTE_LIMIT / HF_MIB);
    if (hf_database_file_is_failing())
        return hf_format("the daemon on %s cannot write to its state folder", hf_daemon.self->name);
    return NULL;
}

void hf_queue_forget(uint64_t id)
{
    int *fd = hf_map_remove(&locks, id);
    hf_close_later(fd ? *fd : -1);
    free(fd);
}

char *hf_queue_add(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner, int *held_fd)
{
    Hf__Entry *entry = hf_entry_make(id, spec, owner);
    entry->home = hf_format("%s", hf_daemon.self->name);
    entry->client_daemon = spec->detach ? 0 : hf_daemon.self->id;
    char *problem = check(spec, entry);
    if (!problem && *held_fd >= 0 && !hf_descriptor_fits(*held_fd, HF_FOR_USERS))
        problem = hf_format("the daemon has too many open files to lock the checkpoint directory");
    if (!problem && *held_fd >= 0) {
        hf_map_put(&locks, id, hf_duplicate(held_fd, sizeof *held_fd));
        *held_fd = -1;
    }
    if (!problem)
        hf_entries_merge(entry, 0);
    HF_CRASH_POINT("queue.added");
    hf_message_free(entry);
    return problem;
}

void hf_queue_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE(archive, last_ms);
    HF_ARCHIVE_MAP (archive, fd, locks, int)
        hf_archive_fd(archive, "fd", fd);
}
