/* How an origin and a target that it cannot reach directly talk. Each frame has the window's context, and its sender's
 * rank as its source.
 *
 * An origin gathers records in a BATCH, which leaves when it is full, at a synchronisation or at the next poll, so an
 * operation and its flush share a frame. Data too long for that follows its record's batch as BULK. The target applies
 * records in order. An ANSWER completes the `cookie` oldest fetches, and has their results end to end; one whose `tag`
 * is an error has no data, and fails one fetch or none. So any answer confirms all that was sent before its fetch.
 *
 * Frames for a window that is revoked or freed are dropped. No one waits for their answers: a window is freed only
 * after all its live members have finished with it, or after a revoke. */
#pragma once

#include "libmpi/rma/operation.h"

enum { HF_STREAMED_BYTES = 128 * HF_KIB, HF_RECORD_ALIGNMENT = 8 };

/* The most data that is copied into a batch or an answer. Copying saves a frame, which matters less within a node. */
static inline size_t hf_inline_bytes(const struct hf_member *member)
{
    return member->peer->remote ? 64 * HF_KIB : 4 * HF_KIB;
}

/* One operation or synchronisation message in a batch. It is followed by the target's datatype, unless that is
 * contiguous, and then by the origin's data. Each is padded. */
struct hf_record {
    uint8_t kind;
    uint8_t claim_kind;   /* for a lock */
    uint16_t op, element; /* predefined handles */
    uint16_t unused;
    uint64_t type_bytes;
    uint64_t offset, target_bytes, source_bytes;
};

_Static_assert(sizeof(struct hf_record) % HF_RECORD_ALIGNMENT == 0, "what follows a record is aligned");

static inline size_t hf_record_padded(size_t size)
{
    return (size + HF_RECORD_ALIGNMENT - 1) / HF_RECORD_ALIGNMENT * HF_RECORD_ALIGNMENT;
}

/* The most of an operation's source that one BULK has. An accumulate is applied frame by frame, while its data is still
 * in the cache. */
static inline size_t hf_bulk_frame_bytes(const struct hf_operation *operation)
{
    if (operation->kind != HF_RMA_ACCUMULATE || operation->source.size <= HF_STREAMED_BYTES)
        return operation->source.size;
    return HF_STREAMED_BYTES - HF_STREAMED_BYTES % (size_t)operation->element->size;
}

static inline struct hf_frame hf_window_frame(const struct hf_win *win, enum hf_frame_kind kind, size_t size)
{
    return (struct hf_frame){.kind = kind, .source = win->comm->rank, .context = win->comm->context, .size = size};
}

/* Who sent the frame that is arriving, or NULL if it is to be dropped. */
struct hf_member *hf_frame_sender(const struct hf_peer *peer);

/* Discards the rest of the arriving frame, if it was being received into `owner`. */
void hf_intake_disown(struct hf_peer *peer, const void *owner);

/* Sends a frame whose payload is `memory`, which is freed afterwards. */
void hf_parcel_give(struct hf_member *member, struct hf_frame frame, void *memory);

/* Sends a frame straight from the program's memory. `request` may be NULL, and is completed once it has left. */
void hf_parcel_lend(struct hf_member *member, struct hf_frame frame, struct hf_cursor data, struct hf_request *request);

/* Cancels the frames from hf_parcel_lend that have not been sent, and completes their requests with `error`. */
void hf_parcels_recall(struct hf_win *win, int error);

/* The origin's half. */

void hf_origin_start(void);

/* Issues an operation to a target that is not direct. `request` may be NULL, and is not completed if this fails. */
int hf_origin_issue(struct hf_member *member, struct hf_operation *operation, struct hf_request *request);

/* Each adds a record that has no data to the batch. A lock's answer goes to `lock_reply`. */
void hf_origin_note(struct hf_member *member, enum hf_rma_kind kind);
void hf_origin_lock(struct hf_member *member, enum hf_claim_kind kind);

/* Adds a flush to the batch if needed, so that an answer will confirm every operation issued, or with `locally` those
 * that still use the program's buffers. */
void hf_origin_ask(struct hf_member *member, bool locally);
void hf_origin_send(struct hf_member *member);
bool hf_origin_send_all(void);

/* Waits until `count` fetches are answered. The member's death or a revoke answers them all. */
void hf_origin_await(struct hf_member *member, uint64_t count);

/* Fails all pending operations to the target with `error`. Nothing touches their buffers afterwards. */
void hf_origin_abort(struct hf_member *member, int error);

/* The target's half. */

void hf_target_start(void);
void hf_target_answer_lock(struct hf_member *origin, uint32_t reply);

/* Drops the operation whose bulk data is arriving from the member, if there is one. */
void hf_target_abort(struct hf_member *origin);
