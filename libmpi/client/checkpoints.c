#include "libmpi/client/checkpoints.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/client/messages.h"
#include "libmpi/progress/progress.h"
#include "proto/base/map.h"
#include "proto/base/meminfo.h"

#define REQUEST(KIND, ...) \
    HF_MESSAGE(CheckpointRequest, checkpoint_request, .kind = HF__CHECKPOINT_REQUEST__KIND__##KIND, __VA_ARGS__)

#define PART_REQUEST(KIND, label, ...) \
    REQUEST(KIND, .name = (char *)(label)->name, .id = (label)->id, .rank = (label)->rank, __VA_ARGS__)

/* The cgroup's free memory is checked only for parts of at least this size. For a smaller part, the check would take
 * longer than the copy. */
enum { SMALLEST_JUDGED_BYTES = 16 * HF_MIB };

static uint64_t news_count;
static struct hf_map stored_parts; /* by version id: the daemon's PartStored notice, or `&awaited` until then */
static char awaited;

static void on_stored(const Hf__Notice *notice)
{
    if (hf_map_get(&stored_parts, notice->part_stored->id) == &awaited)
        hf_map_put(&stored_parts, notice->part_stored->id, hf_message_copy(notice->part_stored));
}

static void on_news(HF_UNUSED const Hf__Notice *notice)
{
    news_count++;
}

HF_AT_LOAD static void subscribe(void)
{
    hf_daemon_subscribe(HF__NOTICE__BODY_CHECKPOINT_NEWS, on_news);
    hf_daemon_subscribe(HF__NOTICE__BODY_PART_STORED, on_stored);
}

static void tell(Hf__CheckpointRequest *request)
{
    if (request->kind == HF__CHECKPOINT_REQUEST__KIND__STORE)
        hf_map_put(&stored_parts, request->id, &awaited);
    hf_daemon_send(HF_RANK_REQUEST(CHECKPOINT, .checkpoint = request));
}

/* Sends `request` to the daemon and returns the reply. If the reply is "pending", waits for a CHECKPOINT_NEWS notice
 * and asks again. During a snapshot it returns the "pending" reply instead, so that the snapshot is postponed rather
 * than keep the program waiting. */
static Hf__Notice *ask(Hf__CheckpointRequest *request, struct hf_passed_fds *passed)
{
    for (;;) {
        uint64_t seen = news_count;
        tell(request);
        Hf__Notice *notice = hf_daemon_receive(passed);
        if (!notice->checkpoint->pending || hf_gate_is_closed)
            return notice;
        hf_message_free(notice);
        hf_progress_expect_daemon(true);
        HF_WAIT_UNTIL(news_count != seen, NULL);
        hf_progress_expect_daemon(false);
    }
}

static struct hf_extent extent_of(const struct hf_loan *loan, const Hf__Extent *extent)
{
    return (struct hf_extent){loan->files.fds[extent->file], extent->offset};
}

static int take_loan(const struct hf_part_label *label, const Hf__Draft *message, struct hf_loan *loan)
{
    if (loan->files.count < message->file_count) {
        hf_daemon_end_loan(label, loan, HF_LOAN_UNCHANGED, 0);
        return hf_fail(MPI_ERR_OTHER, "too many open files");
    }
    struct hf_draft *draft = &loan->draft;
    *draft = (struct hf_draft){{message->bytes, extent_of(loan, message->table), .layer_count = message->n_layers},
                               message->usable_layers,
                               .sibling_count = message->n_sibling_tables};
    for (size_t i = 0; i < message->n_layers; i++)
        draft->paged.layers[i] = extent_of(loan, message->layers[i]);
    for (size_t i = 0; i < message->n_sibling_tables; i++)
        draft->siblings[i] =
            (struct hf_sibling){extent_of(loan, message->sibling_tables[i]), message->sibling_pages[i]};
    loan->warm_layers = message->warm_layers;
    loan->layer_bytes = message->layer_bytes;
    return MPI_SUCCESS;
}

int hf_daemon_begin_part(const struct hf_part_label *label, uint64_t bytes, struct hf_loan *loan)
{
    loan->files.count = 0;
    uint64_t room = bytes < SMALLEST_JUDGED_BYTES ? HF_UNLIMITED_BYTES : HF_MAX(hf_meminfo_read().cgroup_room, 1);
    Hf__Notice *notice = ask(PART_REQUEST(BEGIN, label, .bytes = bytes, .room = room), &loan->files);
    const Hf__CheckpointReply *reply = notice->checkpoint;
    int error = reply->draft     ? take_loan(label, reply->draft, loan)
                : reply->pending ? MPI_ERR_PENDING
                                 : hf_fail(MPI_ERR_NO_MEM, "%s has no room for %llu bytes, in memory or on disk: %s",
                                           hf_state.welcome->node_name, (unsigned long long)bytes, reply->problem);
    hf_message_free(notice);
    return error;
}

void hf_daemon_end_loan(const struct hf_part_label *label, struct hf_loan *loan, enum hf_loan_end end,
                        uint64_t changed_bytes)
{
    while (loan->files.count)
        close(loan->files.fds[--loan->files.count]);
    tell(end == HF_LOAN_FILLED    ? PART_REQUEST(STORE, label, .changed_bytes = changed_bytes)
         : end == HF_LOAN_DAMAGED ? PART_REQUEST(DAMAGED, label, )
                                  : PART_REQUEST(CLOSE, label, ));
}

void hf_daemon_store_small_part(const struct hf_part_label *label, struct iovec contents)
{
    tell(PART_REQUEST(STORE, label, .contents = {contents.iov_len, contents.iov_base}));
}

bool hf_daemon_take_receipt(uint64_t id, struct hf_receipt *receipt)
{
    const Hf__PartStored *stored = hf_map_get(&stored_parts, id);
    if ((const void *)stored == &awaited)
        return false;
    receipt->needed = (uint8_t)stored->needed;
    receipt->is_saving = stored->is_saving;
    receipt->is_ours = stored->is_ours;
    receipt->storage_is_stuck = stored->storage_is_stuck;
    hf_copy(receipt->holders, stored->holders, stored->n_holders * sizeof *stored->holders);
    if ((receipt->error = *stored->problem ? MPI_ERR_NO_MEM : MPI_SUCCESS))
        snprintf(receipt->detail, sizeof receipt->detail, "%s", stored->problem);
    return true;
}

void hf_daemon_forget_receipt(uint64_t id)
{
    void *stored = hf_map_remove(&stored_parts, id);
    if (stored != &awaited)
        hf_message_free(stored);
}

struct hf_newest_version hf_daemon_find_checkpoint(const char *name, uint32_t rank)
{
    Hf__Notice *notice = ask(REQUEST(FIND, .name = (char *)name, .rank = rank), NULL);
    const Hf__CheckpointReply *reply = notice->checkpoint;
    struct hf_newest_version newest = {reply->version, reply->id, reply->ranks, reply->size, reply->complete};
    hf_message_free(notice);
    return newest;
}

int hf_daemon_open_part(const struct hf_part_label *label, uint32_t *ranks, struct iovec *small, struct hf_loan *loan)
{
    loan->files.count = 0;
    Hf__Notice *notice = ask(PART_REQUEST(OPEN, label, ), &loan->files);
    Hf__CheckpointReply *reply = notice->checkpoint;
    *ranks = reply->ranks;
    *small = (struct iovec){reply->contents.data, reply->contents.len};
    reply->contents = (ProtobufCBinaryData){0};
    int error = reply->draft     ? take_loan(label, reply->draft, loan)
                : small->iov_len ? MPI_SUCCESS
                                 : hf_fail(MPI_ERR_IO, "the part of rank %u is gone: %s", label->rank, reply->problem);
    hf_message_free(notice);
    return error;
}

void hf_daemon_announce_restore(const char *name, struct hf_saved_version version)
{
    hf_message_free(ask(REQUEST(ANNOUNCE, .name = (char *)name, .id = version.id, .version = version.version), NULL));
}

struct iovec hf_daemon_job_provenance(bool *adopts)
{
    Hf__Notice *notice = ask(REQUEST(DESCRIBE_JOB, ), NULL);
    Hf__CheckpointReply *reply = notice->checkpoint;
    struct iovec encoded = {reply->provenance.data, reply->provenance.len};
    reply->provenance = (ProtobufCBinaryData){0};
    *adopts = reply->adopt;
    hf_message_free(notice);
    return encoded;
}

void hf_daemon_tell_of_restore(uint64_t done_bytes, uint64_t all_bytes)
{
    Hf__Progress *progress =
        HF_MESSAGE(Progress, progress, .is_restore = true, .done_bytes = done_bytes, .all_bytes = all_bytes);
    hf_daemon_send_short(HF_RANK_REQUEST(PROGRESS, .progress = progress));
}
