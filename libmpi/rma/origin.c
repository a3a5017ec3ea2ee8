/* The origin's side of the one-sided protocol (wire.h): sending operations to a target, and receiving its answers. */
#include <stdlib.h>

#include "libmpi/datatype/serial.h"
#include "libmpi/rma/rdma.h"
#include "libmpi/rma/sync.h"
#include "libmpi/rma/wire.h"

enum {
    BATCH_BYTES = 16 * HF_KIB,
    READ_BYTES = 32 * HF_KIB,
    /* An origin waits once this many bytes of a window's operations are unsent or unanswered. Otherwise a slow target
     * could make the origin run out of memory. */
    BACKLOG_BYTES = 4 * HF_MIB,
};

struct fetch {
    struct hf_list link;
    struct hf_cursor into;
    size_t size;
    struct hf_request *request;
};

/* The targets for which operations have been gathered in a batch that is not yet sent. */
static struct hf_list held = HF_LIST_INIT(held);

void hf_origin_send(struct hf_member *member)
{
    struct hf_buffer batch = member->batch;
    if (!batch.size)
        return;
    member->batch = (struct hf_buffer){0};
    hf_list_remove(&member->held);
    hf_window_send_owned(member, hf_window_frame(member->win, HF_FRAME_WINDOW_BATCH, batch.size), batch.memory);
}

bool hf_origin_send_all(void)
{
    bool any = !hf_list_empty(&held);
    while (!hf_list_empty(&held))
        hf_origin_send(HF_CONTAINER(held.next, struct hf_member, held));
    return any;
}

/* Appends `record` to the batch of operations for this target, and returns the address of `extra` bytes after it for
 * the caller to fill. It also leaves room for one more record, so that adding a flush needs no reallocation. */
static uint8_t *add_record(struct hf_member *member, const struct hf_record *record, size_t extra)
{
    uint8_t *room = hf_buffer_reserve(&member->batch, 2 * sizeof *record + extra);
    member->batch.size += sizeof *record + extra;
    if (hf_list_empty(&member->held))
        hf_list_append(&held, &member->held);
    return mempcpy(room, record, sizeof *record);
}

static size_t cost_of(const struct hf_member *member, const struct fetch *fetch)
{
    return sizeof *fetch + HF_MIN(fetch->size, hf_inline_bytes(member));
}

static void add_fetch(struct hf_member *member, struct hf_cursor into, size_t size, struct hf_request *request)
{
    struct fetch *fetch = hf_reallocate(NULL, 1, sizeof *fetch);
    *fetch = (struct fetch){.into = into, .size = size, .request = request};
    hf_retain(into.type);
    hf_list_append(&member->fetches, &fetch->link);
    member->win->backlog_bytes += cost_of(member, fetch);
    member->unconfirmed = HF_NOTHING;
    member->asked++;
    if (size > hf_inline_bytes(member))
        member->bulk_asked = member->asked;
}

static struct fetch *oldest_fetch(const struct hf_member *member)
{
    return HF_LIST_FIRST(&member->fetches, struct fetch, link);
}

static void finish_fetch(struct hf_member *member, struct fetch *fetch, int error)
{
    hf_list_remove(&fetch->link);
    member->win->backlog_bytes -= cost_of(member, fetch);
    member->answered++;
    hf_release(fetch->into.type);
    if (fetch->request)
        hf_request_complete(fetch->request, error);
    free(fetch);
}

static bool has_room(const struct hf_member *member)
{
    return member->win->backlog_bytes < BACKLOG_BYTES || hf_member_is_cut_off(member);
}

static int write_operation(struct hf_member *member, struct hf_operation *operation)
{
    const void *type = NULL;
    size_t type_bytes = 0, source_bytes = operation->source.size;
    size_t inline_bytes = source_bytes <= hf_inline_bytes(member) ? source_bytes : 0;
    if (operation->target.type)
        HF_TRY(hf_type_serialize(operation->target.type, &type, &type_bytes));
    struct hf_record record = {.kind = operation->kind,
                               .op = operation->op ? operation->op->object.predefined : 0,
                               .element = operation->element ? operation->element->object.predefined : 0,
                               .type_bytes = type_bytes,
                               .offset = (uintptr_t)operation->target.base,
                               .target_bytes = operation->target.size,
                               .source_bytes = source_bytes};
    size_t type_room = hf_record_padded(type_bytes), source_room = hf_record_padded(inline_bytes);
    if (type_bytes > hf_inline_bytes(member) &&
        !hf_buffer_try_reserve(&member->batch, 2 * sizeof record + type_room + source_room))
        return hf_out_of_memory(type_bytes);
    uint8_t *room = add_record(member, &record, type_room + source_room);
    if (type) {
        memcpy(room, type, type_bytes);
        memset(room + type_bytes, 0, type_room - type_bytes);
    }
    hf_cursor_pack(&operation->source, room + type_room, inline_bytes);
    memset(room + type_room + inline_bytes, 0, source_room - inline_bytes);
    return MPI_SUCCESS;
}

static void send_bulk(struct hf_member *member, const struct hf_operation *operation, struct hf_request *request)
{
    struct hf_cursor source = operation->source;
    size_t most = hf_bulk_frame_bytes(operation);
    for (size_t size; (size = HF_MIN(source.size - source.position, most)); source.position += size)
        hf_window_send_borrowed(member, hf_window_frame(member->win, HF_FRAME_WINDOW_BULK, size), source,
                                source.position + size == source.size ? request : NULL);
}

/* Whether a target on this node spins on a core of its own. Its answer then comes faster than the kernel copies. */
static bool is_at_hand(const struct hf_member *member)
{
    const struct hf_mailbox *mailbox = &hf_state.control_block->mailboxes[member->mailbox];
    return mailbox->is_waiting && !mailbox->sleep && !hf_is_oversubscribed();
}

/* Tries to do a long MPI_Get with process_vm_readv from a target on this node. That takes one copy, and no work by the
 * target. */
static bool get_by_reading(const struct hf_member *member, const struct hf_operation *get)
{
    return get->kind == HF_RMA_GET && get->target.size >= READ_BYTES && !get->target.type && !get->result.type &&
           !member->peer->remote && !member->unconfirmed && member->answered == member->asked &&
           !hf_member_is_cut_off(member) && !is_at_hand(member) &&
           hf_pull_read(&member->readable, (uintptr_t)get->target.base, get->result.base, get->target.size,
                        member->win->token);
}

static int send_operation(struct hf_member *member, struct hf_operation *operation, struct hf_request *request)
{
    if (HF_UNLIKELY(hf_member_is_cut_off(member))) {
        if (request)
            hf_request_complete(request, hf_member_fault(member));
        return MPI_SUCCESS;
    }
    HF_TRY(write_operation(member, operation));
    bool bulk = operation->source.size > hf_inline_bytes(member);
    /* Send a request-based operation that needs an answer, such as MPI_Rget, at once, since the program may compute
     * before it waits. But if the target still owes an earlier answer, hold the operation back to batch it with later
     * ones. */
    bool urgent = request && hf_rma_is_fetch(operation->kind) && member->answered == member->asked;
    if (hf_rma_is_fetch(operation->kind)) {
        add_fetch(member, operation->result, operation->target.size, request);
        request = NULL;
    } else {
        member->unconfirmed = HF_MAX(member->unconfirmed, bulk ? HF_LENT_DATA : HF_COPIED_DATA);
    }
    if (bulk || urgent || operation->target.size > hf_inline_bytes(member))
        hf_origin_send(member);
    if (bulk)
        send_bulk(member, operation, request);
    else if (request)
        hf_request_complete(request, MPI_SUCCESS);
    return MPI_SUCCESS;
}

static int issue(struct hf_member *member, struct hf_operation *operation, struct hf_request *request)
{
    if (member->batch.size >= BATCH_BYTES)
        hf_origin_send(member);
    HF_AWAIT_MEMBER(has_room(member), member);
    if (!hf_member_is_cut_off(member) && hf_window_rdma_issue(member, operation, request))
        return MPI_SUCCESS;
    return send_operation(member, operation, request);
}

void hf_origin_issue_again(struct hf_member *member, struct hf_operation *operation, struct hf_request *request)
{
    /* It cannot fail, since the operation has no datatype to serialize. */
    (void)send_operation(member, operation, request);
    hf_origin_ask(member, false);
    hf_origin_send(member);
    member->repeat_asked = member->asked;
}

/* Whether to send a long, contiguous MPI_Get_accumulate as several shorter ones. That is never done in a dynamic
 * window, where the target must check the whole address range before it applies any part. */
static bool goes_in_pieces(const struct hf_member *member, const struct hf_operation *operation)
{
    return operation->kind == HF_RMA_GET_ACCUMULATE && operation->source.size > HF_STREAMED_BYTES &&
           !operation->source.type && !operation->target.type && !operation->result.type &&
           member->win->flavor != MPI_WIN_FLAVOR_DYNAMIC;
}

static struct hf_cursor cut_off_front(struct hf_cursor *run, size_t size)
{
    struct hf_cursor front = hf_cursor_of_bytes(run->base, size);
    *run = hf_cursor_of_bytes(hf_offset(run->base, (MPI_Count)size), run->size - size);
    return front;
}

int hf_origin_issue(struct hf_member *member, struct hf_operation *operation, struct hf_request *request)
{
    if (get_by_reading(member, operation)) {
        if (request)
            hf_request_complete(request, MPI_SUCCESS);
        return MPI_SUCCESS;
    }
    /* Split a long get-accumulate, so that results return while later data is sent, and each piece stays in cache. */
    while (goes_in_pieces(member, operation)) {
        struct hf_operation piece = *operation;
        size_t size = HF_STREAMED_BYTES - HF_STREAMED_BYTES % (size_t)operation->element->size;
        piece.source = cut_off_front(&operation->source, size);
        piece.target = cut_off_front(&operation->target, size);
        piece.result = cut_off_front(&operation->result, size);
        HF_TRY(issue(member, &piece, NULL));
    }
    return issue(member, operation, request);
}

void hf_origin_note(struct hf_member *member, enum hf_rma_kind kind)
{
    if (hf_member_is_cut_off(member))
        return;
    add_record(member, &(struct hf_record){.kind = kind}, 0);
    if (hf_rma_is_fetch(kind))
        add_fetch(member, hf_cursor_of_bytes(&member->lock_reply, 0), 0, NULL);
}

void hf_origin_lock(struct hf_member *member, enum hf_claim_kind kind)
{
    add_record(member, &(struct hf_record){.kind = HF_RMA_LOCK, .claim_kind = kind}, 0);
    add_fetch(member, hf_cursor_of_bytes(&member->lock_reply, sizeof member->lock_reply), sizeof member->lock_reply,
              NULL);
}

void hf_origin_ask(struct hf_member *member, bool locally)
{
    if (member->unconfirmed >= (locally ? HF_LENT_DATA : HF_COPIED_DATA))
        hf_origin_note(member, HF_RMA_FLUSH);
}

void hf_origin_await(struct hf_member *member, uint64_t count)
{
    HF_AWAIT_MEMBER(hf_origin_is_answered(member, count), member);
}

void hf_origin_abort(struct hf_member *member, int error)
{
    struct fetch *fetch;
    hf_window_rdma_abort(member, error);
    hf_buffer_clear(&member->batch);
    hf_list_remove(&member->held);
    member->unconfirmed = HF_NOTHING;
    while ((fetch = oldest_fetch(member))) {
        hf_intake_disown(member->peer, fetch);
        finish_fetch(member, fetch, error);
    }
}

/* Chooses where the payload of a target's answer goes. The frame's `cookie` is the number of operations that it
 * answers. A single result goes straight to its destination. Several go to a temporary buffer, which end_answer splits
 * up. */
static void begin_answer(struct hf_peer *peer)
{
    struct hf_intake *intake = &peer->intake;
    struct hf_member *member = hf_frame_sender(peer);
    struct fetch *fetch = member ? oldest_fetch(member) : NULL;
    if (intake->frame.cookie > 1) {
        intake->owner = hf_reallocate(NULL, intake->frame.size + 1, 1);
        peer->spare_cursor = hf_cursor_of_bytes(intake->owner, intake->frame.size);
        intake->into = &peer->spare_cursor;
    } else if (fetch && intake->frame.cookie) {
        intake->owner = fetch;
        intake->into = &fetch->into;
    }
}

static void drop_answer(struct hf_peer *peer)
{
    if (peer->intake.frame.cookie > 1)
        free(peer->intake.owner);
    peer->intake.owner = NULL;
}

static void end_answer(struct hf_peer *peer)
{
    const struct hf_frame *frame = &peer->intake.frame;
    struct hf_member *member = hf_frame_sender(peer);
    struct fetch *fetch;
    size_t taken = 0;
    if (member && frame->tag && !member->error && !(frame->cookie && (fetch = oldest_fetch(member)) && fetch->request))
        member->error = frame->tag;
    for (uint32_t i = 0; member && i < frame->cookie && (fetch = oldest_fetch(member)); i++) {
        size_t size = HF_MIN(fetch->size, frame->size - taken);
        if (frame->cookie > 1)
            hf_cursor_unpack(&fetch->into, (char *)peer->intake.owner + taken, size);
        taken += size;
        finish_fetch(member, fetch, frame->tag);
    }
    drop_answer(peer);
}

void hf_origin_start(void)
{
    hf_frame_handlers[HF_FRAME_WINDOW_ANSWER] = (struct hf_frame_handler){begin_answer, end_answer, drop_answer, NULL};
}
