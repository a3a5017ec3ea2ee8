/* A rank's checkpoint requests. Each is answered at once, if only with `pending`, so none holds up the rank's
 * socket. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/resources.h"
#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/provenance.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

static void store_part(struct hf_job *job, const Hf__CheckpointRequest *request, int fd)
{
    if (hf_request_was_decided(job->record, request->id) || hf_part_find(job, request->id, request->rank)) {
        hf_close_later(fd);
        return;
    }
    struct hf_part *part = hf_part_add(job, request->id, request->rank);
    if (!hf_descriptor_fits(fd, HF_FOR_JOBS))
        part->problem = hf_format("the daemon on %s has too many open files", hf_daemon.self->name);
    else if (fcntl(fd, F_GET_SEALS) < 0) /* not a memfd, so reading it could block for ever */
        part->problem = hf_format("the part is not a file in memory");
    if (part->problem) {
        hf_close_later(fd);
        return;
    }
    part->fd = fd;
    hf_copies_spread(job, part);
    HF_CRASH_POINT("part.stored");
}

static void list_holders(const struct hf_job *job, const struct hf_part *part, Hf__CheckpointReply *reply)
{
    if (!part || part->problem) {
        reply->problem = part ? part->problem : "another rank gave the checkpoint up";
        return;
    }
    /* Make the rank wait until earlier versions are on disk, or a slow disk would let them pile up in memory. */
    reply->pending = hf_checkpoints_are_saving(job);
    for (size_t i = 0; i < part->copy_count; i++) {
        reply->pending |= !part->copies[i].made;
        reply->holders[reply->n_holders++] = part->copies[i].node;
    }
}

static void describe(const Hf__Version *version, uint32_t rank, Hf__CheckpointReply *reply)
{
    reply->version = version->number;
    reply->id = version->request->id;
    reply->ranks = hf_version_ranks(version);
    reply->size = rank < hf_version_ranks(version) ? hf_version_part_size(version, rank) : 0;
    reply->complete = hf_version_fewest_copies(version);
}

/* Fetches the part if need be. Returns it if it is here or its fetch has failed, and otherwise NULL. */
static struct hf_part *open_part(struct hf_job *job, const Hf__CheckpointRequest *request, Hf__CheckpointReply *reply)
{
    const Hf__Version *version = hf_version_by_id(job->record, request->id);
    reply->ranks = version ? hf_version_ranks(version) : 0;
    if (request->rank >= reply->ranks) {
        reply->problem = "it is not in memory";
        return NULL;
    }
    struct hf_part *part = hf_copies_fetch(job, request->id, request->rank, 0);
    HF_CRASH_POINT("part.opened");
    reply->problem = part->fd < 0 ? part->problem : NULL;
    reply->pending = part->fd < 0 && !part->problem;
    return reply->pending ? NULL : part;
}

/* Tells the user that the job resumes from disk: once for each version, and again after a restart or a repair. */
static void announce(struct hf_job *job, const Hf__CheckpointRequest *request)
{
    struct hf_checkpoints *store = hf_store_of(job);
    uint64_t key = request->id + job->record->proc_count + job->record->restarts;
    uint64_t *announced = &store->announced[request->id / 2 % HF_COUNT_OF(store->announced)];
    if (*announced == key)
        return;
    *announced = key;
    char *text = hf_format("resuming from version %" PRIu64 " of the checkpoint '%.*s' in %s", request->version,
                           HF_CHECKPOINT_NAME_LIMIT, request->name, job->spec->checkpoint_directory);
    hf_make_printable(text);
    hf_job_publish(job, HF_JOB_FACT(WARNING, .warning = text));
    free(text);
}

bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request)
{
    uint64_t holders[HF_COPY_LIMIT];
    Hf__CheckpointReply *reply = HF_MESSAGE(CheckpointReply, checkpoint_reply, .holders = holders);
    const Hf__Version *newest = hf_version_newest(job->record, request->name);
    struct hf_part *opened = NULL;
    if (request->kind == HF__CHECKPOINT_REQUEST__KIND__STORE && request->rank >= job->record->proc_count)
        return false;
    if (request->kind == HF__CHECKPOINT_REQUEST__KIND__STORE)
        store_part(job, request, hf_stream_take_fd(stream));
    switch (request->kind) {
    case HF__CHECKPOINT_REQUEST__KIND__OPEN:
        opened = open_part(job, request, reply);
        break;
    case HF__CHECKPOINT_REQUEST__KIND__FIND:
        if (newest)
            describe(newest, request->rank, reply);
        break;
    case HF__CHECKPOINT_REQUEST__KIND__DESCRIBE_JOB:
        reply->provenance = hf_provenance_of(job);
        reply->adopt = job->spec->checkpoint_adopt;
        break;
    case HF__CHECKPOINT_REQUEST__KIND__ANNOUNCE:
        announce(job, request);
        break;
    default:
        list_holders(job, hf_part_find(job, request->id, request->rank), reply);
        break;
    }
    if (reply->pending)
        hf_procs_add(&job->checkpoints->waiting, proc);
    bool carries_part = opened && opened->fd >= 0;
    hf_stream_send_fds(stream, HF_NOTICE(CHECKPOINT, .checkpoint = reply), carries_part ? &opened->fd : NULL,
                       carries_part);
    free(reply->provenance.data);
    /* Forget a failed fetch, so that the next request tries again. */
    if (opened && !carries_part)
        hf_part_drop(job, opened);
    return true;
}
