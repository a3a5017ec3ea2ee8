/* Serves a rank's checkpoint requests. A request that cannot be served yet gets the reply `pending` at once, and the
 * rank asks again later. Delaying the reply instead would hold up other requests on the rank's socket. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/resources.h"
#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/checkpoint/loans.h"
#include "daemon/checkpoint/provenance.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

/* How many parts one process may be storing at once, and how many it may have open. */
enum { UNDER_WAY_LIMIT = 256 };

#define KIND(NAME) HF__CHECKPOINT_REQUEST__KIND__##NAME

static struct hf_part_key key_of(const Hf__CheckpointRequest *request)
{
    return (struct hf_part_key){request->id, request->rank, 0};
}

static struct hf_image *begin_part(struct hf_job *job, const Hf__CheckpointRequest *request, Hf__CheckpointReply *reply)
{
    job->checkpoints->recovering_since_ms = 0;
    /* Keep the image's memory for reuse only without parity (`needed` is 1). With parity, the whole part is dropped
     * once its shards are made. */
    struct hf_image_wish wish = {request->bytes, job->checkpoints->ring.needed == 1, request->room};
    struct hf_image *image = hf_store_begin_image(job, key_of(request), request->name, wish);
    reply->pending = !image && errno == EAGAIN;
    if (!image && !reply->pending)
        reply->problem = strerror(errno);
    return image;
}

static const char *reason_not_to_store(const struct hf_job *job, uint32_t proc, const Hf__CheckpointRequest *request)
{
    size_t under_way = 0;
    HF_LIST_EACH (part, &job->checkpoints->storing, struct hf_part, storing)
        under_way += part->proc == proc;
    if (hf_request_was_decided(job->record, request->id) || hf_part_find(job, key_of(request)))
        return "another rank gave the checkpoint up";
    if (under_way >= UNDER_WAY_LIMIT)
        return "it has too many checkpoints under way";
    return hf_memory_can_take(request->contents.len) ? NULL : "its daemon is short of memory";
}

static bool store_part(struct hf_job *job, uint32_t proc, const Hf__CheckpointRequest *request)
{
    struct hf_image *image = hf_loan_end(job, proc, key_of(request));
    bool is_well_formed =
        image ? !image->is_finished : request->contents.len && request->contents.len <= HF_SMALL_PART_BYTES;
    const char *problem = reason_not_to_store(job, proc, request);
    if (problem || !is_well_formed) {
        Hf__PartStored *stored = HF_MESSAGE(PartStored, part_stored, .id = request->id, .problem = (char *)problem);
        hf_job_upcalls.notify(job, proc, HF_NOTICE(PART_STORED, .part_stored = stored));
        hf_image_release(image);
        return is_well_formed;
    }
    struct hf_part *part = hf_part_add(job, key_of(request), request->name, 1);
    part->proc = proc;
    part->part_bytes = image ? image->draft.paged.bytes : request->contents.len;
    if ((part->image = image))
        hf_image_finish(image, HF_MIN(request->changed_bytes, part->part_bytes));
    else
        part->small = hf_duplicate(request->contents.data, request->contents.len);
    hf_copies_spread(job, part);
    HF_CRASH_POINT("part.stored");
    return true;
}

static void close_part(struct hf_job *job, uint32_t proc, const Hf__CheckpointRequest *request)
{
    struct hf_image *image = hf_loan_end(job, proc, key_of(request));
    if (request->kind == KIND(DAMAGED))
        hf_copies_replace(job, key_of(request), image);
    hf_image_release(image);
}

static void describe(const Hf__Version *version, uint32_t rank, Hf__CheckpointReply *reply)
{
    reply->version = version->number;
    reply->id = version->request->id;
    reply->ranks = hf_version_ranks(version);
    reply->size = rank < hf_version_ranks(version) ? hf_version_part_size(version, rank) : 0;
    reply->complete = hf_version_fewest_copies(version);
}

/* Opens a part for a rank to read, and starts to fetch it if it is not here. Returns a reference to its image, or NULL
 * if `reply` instead has a small part's data, an error or `pending`. */
static struct hf_image *open_part(struct hf_job *job, const Hf__CheckpointRequest *request, Hf__CheckpointReply *reply)
{
    const Hf__Version *version = hf_version_by_id(job->record, request->id);
    reply->ranks = version ? hf_version_ranks(version) : 0;
    if (request->rank >= reply->ranks) {
        reply->problem = "it is not in memory";
        return NULL;
    }
    job->checkpoints->recovering_since_ms = hf_now_ms();
    const struct hf_part *part = hf_copies_fetch(job, version, request->rank, 0, false);
    HF_CRASH_POINT("part.opened");
    if (part->small)
        reply->contents = (ProtobufCBinaryData){part->part_bytes, part->small};
    else if (!part->image)
        reply->pending = !(reply->problem = part->problem);
    return part->image ? hf_image_retain(part->image) : NULL;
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

static void answer(struct hf_job *job, uint32_t proc, struct hf_stream *stream, const Hf__CheckpointRequest *request)
{
    Hf__CheckpointReply *reply = HF_MESSAGE(CheckpointReply, checkpoint_reply, );
    const Hf__Version *newest = hf_version_newest(job->record, request->name);
    struct hf_image *image = NULL;
    if (request->kind == KIND(BEGIN)) {
        image = begin_part(job, request, reply);
    } else if (request->kind == KIND(OPEN)) {
        image = open_part(job, request, reply);
    } else if (request->kind == KIND(FIND) && newest) {
        describe(newest, request->rank, reply);
    } else if (request->kind == KIND(DESCRIBE_JOB)) {
        reply->provenance = hf_provenance_of(job);
        reply->adopt = job->spec->checkpoint_adopt;
    } else if (request->kind == KIND(ANNOUNCE)) {
        announce(job, request);
    }
    if (reply->pending)
        hf_procs_add(&job->checkpoints->waiting, proc);
    if (image)
        hf_loan_make(job, proc, key_of(request), image, stream, reply);
    else
        hf_stream_send(stream, HF_NOTICE(CHECKPOINT, .checkpoint = reply));
    free(reply->provenance.data);
    if (request->kind == KIND(OPEN))
        hf_store_forget_failures(job, key_of(request));
}

bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request)
{
    hf_store_of(job);
    bool writes = request->kind == KIND(BEGIN) || request->kind == KIND(STORE);
    if ((writes && (request->rank >= job->record->proc_count || !(request->id & 1))) ||
        (request->kind == KIND(BEGIN) &&
         (request->bytes <= HF_SMALL_PART_BYTES || request->bytes > HF_PART_BYTES_LIMIT)) ||
        hf_loans_count(job, proc) > UNDER_WAY_LIMIT)
        return false;
    if (request->kind == KIND(STORE))
        return store_part(job, proc, request);
    if (request->kind == KIND(CLOSE) || request->kind == KIND(DAMAGED))
        close_part(job, proc, request);
    else
        answer(job, proc, stream, request);
    return true;
}
