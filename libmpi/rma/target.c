/* The target's side of the one-sided protocol (wire.h): applying the operations that origins send. This code runs on
 * whichever thread polls, which may be the progress thread. */
#include <stdlib.h>

#include "libmpi/datatype/serial.h"
#include "libmpi/ft/ft.h"
#include "libmpi/rma/claims.h"
#include "libmpi/rma/memory.h"
#include "libmpi/rma/rdma.h"
#include "libmpi/rma/wire.h"
#include "proto/base/crash_point.h"

/* An operation whose data was too long to be sent with it, and is arriving in separate (BULK) frames. A put's data goes
 * straight to the window. An accumulate's goes to the buffer `stage` first, so that the lock that makes accumulates
 * atomic is never held while waiting for data. */
struct hf_arriving {
    struct hf_operation operation;
    struct hf_cursor into;
    void *stage;
    size_t bytes_left;
    int error;
};

/* The data to send back, in one answer, for the gets and other fetching operations of the batch being applied. */
static struct hf_buffer results;
static uint32_t result_count;

static struct hf_frame answer(const struct hf_member *origin, uint32_t fetches, size_t size, int error)
{
    struct hf_frame frame = hf_window_frame(origin->win, HF_FRAME_WINDOW_ANSWER, size);
    frame.cookie = fetches;
    frame.tag = error;
    return frame;
}

static void send_results(struct hf_member *origin)
{
    if (!result_count)
        return;
    struct hf_frame frame = answer(origin, result_count, results.size, MPI_SUCCESS);
    void *memory = results.memory;
    results = (struct hf_buffer){0};
    result_count = 0;
    /* The writes that the answer confirms must be visible to this node's other ranks before it is sent. */
    atomic_thread_fence(memory_order_seq_cst);
    hf_window_send_owned(origin, frame, memory);
}

static struct hf_cursor add_result(size_t size)
{
    struct hf_cursor room = hf_cursor_of_bytes(size ? hf_buffer_reserve(&results, size) : NULL, size);
    results.size += size;
    result_count++;
    return room;
}

void hf_target_answer_lock(struct hf_member *origin, uint32_t reply)
{
    hf_window_send_owned(origin, answer(origin, 1, sizeof reply, MPI_SUCCESS), hf_duplicate(&reply, sizeof reply));
}

static int perform_bulk_fetch(struct hf_member *origin, struct hf_operation *operation)
{
    size_t size = operation->target.size;
    send_results(origin);
    if (operation->kind == HF_RMA_GET) {
        hf_window_send_borrowed(origin, answer(origin, 1, size, MPI_SUCCESS),
                                hf_target_in_memory(origin->win->self, operation->target), NULL);
        return MPI_SUCCESS;
    }
    void *values = malloc(size);
    if (!values)
        return MPI_ERR_NO_MEM;
    operation->result = hf_cursor_of_bytes(values, size);
    hf_operation_apply(origin->win->self, operation);
    hf_window_send_owned(origin, answer(origin, 1, size, MPI_SUCCESS), values);
    return MPI_SUCCESS;
}

/* Applies the operation to this process's window. If the caller passes an `error`, sends that to the origin instead. */
static void perform(struct hf_member *origin, struct hf_operation *operation, int error)
{
    bool fetches = hf_rma_is_fetch(operation->kind);
    if (!error && fetches && operation->target.size > hf_inline_bytes(origin)) {
        error = perform_bulk_fetch(origin, operation);
    } else if (!error) {
        if (fetches)
            operation->result = add_result(operation->target.size);
        hf_operation_apply(origin->win->self, operation);
    }
    if (error || results.size >= hf_inline_bytes(origin))
        send_results(origin);
    if (error)
        hf_window_send_owned(origin, answer(origin, fetches, 0, error), NULL);
}

static void expect_bulk(struct hf_member *origin, const struct hf_operation *operation, int error)
{
    struct hf_arriving *arriving = hf_allocate(sizeof *arriving);
    *arriving = (struct hf_arriving){.operation = *operation, .bytes_left = operation->source.size, .error = error};
    hf_retain(operation->target.type);
    if (!error && operation->kind == HF_RMA_PUT)
        arriving->into = hf_target_in_memory(origin->win->self, operation->target);
    else if (!error && !(arriving->stage = malloc(hf_bulk_frame_bytes(operation))))
        arriving->error = MPI_ERR_NO_MEM;
    hf_target_abort(origin);
    origin->arriving = arriving;
}

static void free_arriving(struct hf_arriving *arriving)
{
    hf_release(arriving->operation.target.type);
    free(arriving->stage);
    free(arriving);
}

void hf_target_abort(struct hf_member *origin)
{
    if (!origin->arriving)
        return;
    hf_intake_disown(origin->peer, origin->arriving);
    free_arriving(origin->arriving);
    origin->arriving = NULL;
}

static void begin_bulk(struct hf_peer *peer)
{
    struct hf_member *origin = hf_frame_sender(peer);
    struct hf_arriving *arriving = origin ? origin->arriving : NULL;
    if (arriving && arriving->stage)
        arriving->into = arriving->operation.source = hf_cursor_of_bytes(arriving->stage, peer->intake.frame.size);
    peer->intake.owner = arriving;
    peer->intake.into = arriving && !arriving->error ? &arriving->into : NULL;
}

static void end_bulk(struct hf_peer *peer)
{
    struct hf_member *origin = hf_frame_sender(peer);
    struct hf_arriving *arriving = peer->intake.owner;
    if (!origin || !arriving)
        return;
    /* Detach `arriving` while it is in use here. An answer that cannot be sent for lack of memory revokes the window,
     * and hf_target_abort would then free `origin->arriving`. */
    origin->arriving = NULL;
    peer->intake.owner = NULL;
    struct hf_operation piece = arriving->operation;
    arriving->operation.target.position += peer->intake.frame.size;
    arriving->bytes_left -= peer->intake.frame.size;
    HF_CRASH_POINT("target.bulk_arrived");
    if (arriving->error ? !arriving->bytes_left : arriving->stage != NULL)
        perform(origin, &piece, arriving->error);
    send_results(origin);
    if (arriving->bytes_left)
        origin->arriving = arriving;
    else
        free_arriving(arriving);
}

static void serve_operation(struct hf_member *origin, const struct hf_record *record)
{
    const char *after = (const char *)(record + 1);
    struct hf_datatype *type = NULL;
    int error = record->type_bytes ? hf_type_deserialize(after, record->type_bytes, &type) : MPI_SUCCESS;
    struct hf_operation operation = {
        .kind = record->kind,
        .target = {.base = (char *)(uintptr_t)record->offset, .type = type, .size = record->target_bytes},
        .source = hf_cursor_of_bytes(after + hf_record_padded(record->type_bytes), record->source_bytes),
        .op = hf_object_from((void *)(uintptr_t)record->op, HF_KIND_OP),
        .element = hf_object_from((void *)(uintptr_t)record->element, HF_KIND_DATATYPE),
    };
    if (!error && !hf_member_covers(origin->win->self, &operation.target))
        error = MPI_ERR_RMA_RANGE;
    if (record->source_bytes > hf_inline_bytes(origin))
        expect_bulk(origin, &operation, error);
    else
        perform(origin, &operation, error);
    hf_release(type);
}

static void serve(struct hf_member *origin, const struct hf_record *record)
{
    switch (record->kind) {
    case HF_RMA_FLUSH:
        add_result(0);
        break;
    case HF_RMA_LOCK:
        send_results(origin);
        hf_claim_make(&origin->guest_claim, record->claim_kind);
        break;
    case HF_RMA_UNLOCK:
        hf_claim_release(&origin->guest_claim);
        break;
    case HF_RMA_POST:
        origin->posts++;
        break;
    case HF_RMA_COMPLETE:
        origin->completes++;
        break;
    case HF_RMA_ASK_FOR_KEY:
        hf_window_rdma_give_key(origin);
        break;
    case HF_RMA_LEAVE:
        origin->leaving = true;
        break;
    default:
        serve_operation(origin, record);
        break;
    }
}

static void begin_batch(struct hf_peer *peer)
{
    peer->intake.owner = malloc(peer->intake.frame.size);
    peer->spare_cursor = hf_cursor_of_bytes(peer->intake.owner, peer->intake.frame.size);
    peer->intake.into = peer->intake.owner ? &peer->spare_cursor : NULL;
}

static void drop_batch(struct hf_peer *peer)
{
    free(peer->intake.owner);
    peer->intake.owner = NULL;
}

static void end_batch(struct hf_peer *peer)
{
    struct hf_member *origin = hf_frame_sender(peer);
    /* If there was no memory to receive the batch, its gets, flushes and locks cannot be answered. Revoke the window,
     * or the origin would hang. */
    if (origin && !peer->intake.owner) {
        hf_comm_revoke(origin->win->comm);
        return;
    }
    for (size_t at = 0; origin && at < peer->intake.frame.size;) {
        const struct hf_record *record = (void *)((char *)peer->intake.owner + at);
        at += sizeof *record + hf_record_padded(record->type_bytes) +
              (record->source_bytes <= hf_inline_bytes(origin) ? hf_record_padded(record->source_bytes) : 0);
        serve(origin, record);
        HF_CRASH_POINT("target.served");
    }
    send_results(origin);
    drop_batch(peer);
}

void hf_target_start(void)
{
    hf_frame_handlers[HF_FRAME_WINDOW_BATCH] = (struct hf_frame_handler){begin_batch, end_batch, drop_batch, NULL};
    hf_frame_handlers[HF_FRAME_WINDOW_BULK] = (struct hf_frame_handler){begin_bulk, end_bulk, NULL, NULL};
}
