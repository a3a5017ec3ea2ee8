/* The protocol between an origin and a target whose memory it cannot access directly. Each frame has the window's
 * context id, and its sender's rank as its source.
 *
 * An origin gathers operations, each a struct hf_record, in a BATCH frame. That is sent when it is full, at a
 * synchronisation or at the next poll, so an operation and its flush share a frame. Data too long for a batch follows
 * it in BULK frames.
 *
 * A "fetch" is an operation that needs an answer, such as a get, a flush or a lock. An ANSWER frame completes the
 * oldest fetches: `cookie` is their number, and the payload is their results, concatenated. If `tag` is an error code,
 * the frame has no payload and fails at most one fetch. The target applies operations in order, so an answer also
 * confirms everything that was sent before its fetch.
 *
 * Frames for a window that is revoked or freed are dropped. No one waits for their answers: a window is freed only
 * after all its live ranks have finished with it, or after a revoke. */
#pragma once

#include "libmpi/rma/operation.h"

enum { HF_STREAMED_BYTES = 128 * HF_KIB, HF_RECORD_ALIGNMENT = 8 };

/* Returns the most data that one operation may copy into a BATCH or ANSWER frame. Longer data gets a frame of its own.
 * The limit is lower within a node, where an extra frame costs less. */
static inline size_t hf_inline_bytes(const struct hf_member *member)
{
    return member->peer->remote ? 64 * HF_KIB : 4 * HF_KIB;
}

/* One operation or synchronisation message in a BATCH frame. It is followed by the serialized target datatype, unless
 * that is contiguous, and then by the origin's data, if short enough. Each is padded to HF_RECORD_ALIGNMENT. */
struct hf_record {
    uint8_t kind;
    uint8_t claim_kind;   /* for HF_RMA_LOCK: an enum hf_claim_kind */
    uint16_t op, element; /* an accumulate's predefined MPI_Op and MPI_Datatype handles */
    uint16_t unused;
    uint64_t type_bytes;
    uint64_t offset, target_bytes, source_bytes;
};

_Static_assert(sizeof(struct hf_record) % HF_RECORD_ALIGNMENT == 0, "what follows a record is aligned");

static inline size_t hf_record_padded(size_t size)
{
    return (size + HF_RECORD_ALIGNMENT - 1) / HF_RECORD_ALIGNMENT * HF_RECORD_ALIGNMENT;
}

/* The largest payload of one BULK frame for this operation. A long accumulate is split, so that the target can apply
 * each frame while its data is still in the cache. */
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

/* Returns the window's rank that sent the frame now arriving from `peer`. Returns NULL if the frame must be dropped,
 * say because the window is revoked or freed. */
struct hf_member *hf_frame_sender(const struct hf_peer *peer);

/* Discards the rest of the frame now arriving from `peer`, if its payload was being received for the operation `owner`.
 * Call before freeing that operation. */
void hf_intake_disown(struct hf_peer *peer, const void *owner);

/* Sends a frame whose payload is `memory`, which is freed afterwards. */
void hf_window_send_owned(struct hf_member *member, struct hf_frame frame, void *memory);

/* Sends a frame straight from the program's memory. `request`, if not NULL, is completed once the frame is sent. */
void hf_window_send_borrowed(struct hf_member *member, struct hf_frame frame, struct hf_cursor data,
                             struct hf_request *request);

/* Cancels the unsent frames from hf_window_send_borrowed, and completes their requests with `error`. */
void hf_window_cancel_sends(struct hf_win *win, int error);

/* The functions from here to hf_origin_abort run at the origin (origin.c). */

void hf_origin_start(void);

/* Issues an operation to a target whose memory is not mapped here. `request` may be NULL, and is not completed if this
 * returns an error. */
int hf_origin_issue(struct hf_member *member, struct hf_operation *operation, struct hf_request *request);

/* Sends an operation that the network card has failed to do. A call that waits to complete it also waits for this. */
void hf_origin_issue_again(struct hf_member *member, struct hf_operation *operation, struct hf_request *request);

/* Each adds a synchronisation message to the target's batch. The reply to a lock is stored in `member->lock_reply`. */
void hf_origin_note(struct hf_member *member, enum hf_rma_kind kind);
void hf_origin_lock(struct hf_member *member, enum hf_claim_kind kind);

/* Adds a flush to the target's batch if any put or accumulate is not yet acknowledged. With `locally`, it does so only
 * if one of those still uses the program's buffer. */
void hf_origin_ask(struct hf_member *member, bool locally);
void hf_origin_send(struct hf_member *member);
bool hf_origin_send_all(void);

/* Whether the target has answered the first `count` operations that need an answer, and the card has done all its own.
 */
static inline bool hf_origin_is_answered(const struct hf_member *member, uint64_t count)
{
    return member->answered >= HF_MAX(count, member->repeat_asked) && hf_list_empty(&member->accesses);
}

/* Waits until hf_origin_is_answered holds. If the target dies or the
 * window is revoked, the pending ones fail and count as answered. */
void hf_origin_await(struct hf_member *member, uint64_t count);

/* Fails all pending operations to the target with `error`. Nothing touches their buffers afterwards. */
void hf_origin_abort(struct hf_member *member, int error);

/* The remaining functions run at the target (target.c). */

void hf_target_start(void);
void hf_target_answer_lock(struct hf_member *origin, uint32_t reply);

/* Drops the operation whose data is still arriving from `origin` in BULK frames, if there is one. */
void hf_target_abort(struct hf_member *origin);
