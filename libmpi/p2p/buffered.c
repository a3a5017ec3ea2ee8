/* An attached buffer is used as a circular queue. A message is accepted whenever the buffer has enough free bytes in
 * total, and is stored on the heap if those are not contiguous. MPI_BUFFER_AUTOMATIC uses only the heap. */
#include "libmpi/p2p/buffered.h"

#include <stdlib.h>

#include "libmpi/p2p/operation.h"
#include "libmpi/p2p/wait.h"
#include "libmpi/progress/progress.h"

/* The buffer space that each message is counted as using, in addition to its data. It is less than MPI_BSEND_OVERHEAD,
 * since many programs allow too little overhead when they size their buffers. */
enum { OVERHEAD = 64 };

struct attachment {
    struct hf_object object; /* referenced by each pending message, and by `by_owner` while attached */
    struct hf_object *owner;
    char *memory;
    size_t capacity, used;
    uint64_t messages_made;
    struct hf_list messages, flushes; /* each oldest first */
    struct hf_list placed;            /* the messages that are in `memory` */
};

struct message {
    struct hf_transfer transfer;
    struct attachment *attachment;
    uint64_t serial;
    struct hf_list link, placed;
};

struct flush {
    struct hf_request request;
    uint64_t first_not_awaited;
    struct hf_list link;
};

static struct hf_map by_owner;

static struct attachment *attachment_of(const void *owner)
{
    return hf_map_get(&by_owner, (uintptr_t)owner);
}

static void destroy_attachment(struct hf_object *object)
{
    free(object);
}

int hf_bsend_attach(void *owner, void *memory, MPI_Count size)
{
    bool automatic = memory == MPI_BUFFER_AUTOMATIC;
    if (!automatic && size < 0)
        return hf_bad_value(MPI_ERR_ARG, "size", size, "at least 0");
    if (!memory && size)
        return hf_null_argument(MPI_ERR_BUFFER, "buffer");
    if (attachment_of(owner))
        return hf_fail(MPI_ERR_BUFFER, "a buffer is already attached");
    struct attachment *attachment = hf_allocate(sizeof *attachment);
    hf_object_init(&attachment->object, HF_KIND_NONE, destroy_attachment);
    attachment->owner = hf_retain(owner);
    attachment->memory = memory;
    attachment->capacity = automatic ? SIZE_MAX : (size_t)size;
    hf_list_init(&attachment->messages);
    hf_list_init(&attachment->flushes);
    hf_list_init(&attachment->placed);
    hf_map_put(&by_owner, (uintptr_t)owner, attachment);
    return MPI_SUCCESS;
}

static void part_from_owner(struct attachment *attachment)
{
    hf_map_remove(&by_owner, (uintptr_t)attachment->owner);
    hf_release(attachment->owner);
    hf_release(attachment);
}

static void destroy_flush(struct hf_object *object)
{
    hf_release(((struct hf_request *)object)->owner);
    free(object);
}

static struct hf_request *begin_flush(void *owner)
{
    static const struct hf_request_class class = {0};
    struct attachment *attachment = attachment_of(owner);
    struct flush *flush = hf_allocate(sizeof *flush);
    hf_request_init(&flush->request, &class, destroy_flush);
    flush->request.owner = hf_retain(owner);
    if (attachment && !hf_list_empty(&attachment->messages)) {
        flush->first_not_awaited = attachment->messages_made;
        hf_list_append(&attachment->flushes, &flush->link);
    } else {
        flush->request.complete = true;
    }
    return &flush->request;
}

int hf_bsend_flush(void *owner, struct hf_request **request)
{
    if (!request)
        return hf_request_await(begin_flush(owner), MPI_STATUS_IGNORE);
    *request = begin_flush(owner);
    return MPI_SUCCESS;
}

int hf_bsend_detach(void *owner, void *memory_address, MPI_Count *size)
{
    if (!memory_address)
        return hf_null_argument(MPI_ERR_ARG, "buffer_addr");
    struct attachment *attachment = attachment_of(owner);
    void *memory = attachment ? attachment->memory : NULL;
    memcpy(memory_address, &memory, sizeof memory);
    *size = attachment && memory != MPI_BUFFER_AUTOMATIC ? (MPI_Count)attachment->capacity : 0;
    struct hf_request *flush = begin_flush(owner);
    if (attachment)
        part_from_owner(attachment);
    return hf_request_await(flush, MPI_STATUS_IGNORE);
}

void hf_bsend_abandon(void *owner)
{
    struct attachment *attachment = attachment_of(owner);
    if (!attachment)
        return;
    HF_LIST_EACH (message, &attachment->placed, struct message, placed) {
        char *copy = malloc(message->transfer.data.size);
        if (!copy)
            break;
        message->transfer.data.base = memcpy(copy, message->transfer.data.base, message->transfer.data.size);
        hf_list_remove(&message->placed);
    }
    struct hf_request *flush = hf_list_empty(&attachment->placed) ? NULL : begin_flush(owner);
    part_from_owner(attachment);
    if (flush)
        hf_request_await(flush, MPI_STATUS_IGNORE);
}

/* Returns the address of `size` contiguous free bytes in the attached buffer, or NULL if the heap must be used. */
static char *find_place(const struct attachment *attachment, size_t size)
{
    if (attachment->memory == MPI_BUFFER_AUTOMATIC || !size || hf_gpu_holds(attachment->memory))
        return NULL;
    if (hf_list_empty(&attachment->placed))
        return attachment->memory;
    const struct hf_cursor *oldest = &HF_CONTAINER(attachment->placed.next, struct message, placed)->transfer.data;
    const struct hf_cursor *newest = &HF_CONTAINER(attachment->placed.previous, struct message, placed)->transfer.data;
    char *after = newest->base + newest->size;
    bool wrapped = newest->base < oldest->base;
    if (size <= (size_t)((wrapped ? oldest->base : attachment->memory + attachment->capacity) - after))
        return after;
    return !wrapped && size <= (size_t)(oldest->base - attachment->memory) ? attachment->memory : NULL;
}

static void destroy_message(struct hf_object *object)
{
    struct message *message = (struct message *)object;
    hf_release(message->attachment);
    hf_release(message->transfer.request.owner);
    free(message);
}

/* Frees a message's space when its send ends. An error is ignored, since MPI_Bsend has already returned. */
static void on_message_gone(struct hf_request *request)
{
    struct message *message = (struct message *)request;
    struct attachment *attachment = message->attachment;
    if (hf_list_empty(&message->placed))
        free(message->transfer.data.base);
    hf_list_remove(&message->placed);
    hf_list_remove(&message->link);
    attachment->used -= message->transfer.data.size + OVERHEAD;
    const struct message *oldest = HF_LIST_FIRST(&attachment->messages, struct message, link);
    struct flush *flush;
    while ((flush = HF_LIST_FIRST(&attachment->flushes, struct flush, link)) &&
           (!oldest || oldest->serial >= flush->first_not_awaited)) {
        hf_list_remove(&flush->link);
        hf_request_complete(&flush->request, MPI_SUCCESS);
    }
    hf_release(message);
}

/* Copies `data` to the attached buffer or the heap, as a message that is ready to send. Returns NULL if out of
 * memory. */
static struct message *store(struct attachment *attachment, struct hf_cursor data, struct hf_comm *comm)
{
    char *place = find_place(attachment, data.size), *bytes = place ? place : malloc(HF_MAX(data.size, 1));
    if (!bytes)
        return NULL;
    hf_cursor_pack(&data, bytes, data.size);
    struct message *message = hf_allocate(sizeof *message);
    hf_operation_prepare(&message->transfer, &hf_operation_class, destroy_message, hf_cursor_of_bytes(bytes, data.size),
                         hf_retain(comm));
    message->transfer.request.on_complete = on_message_gone;
    message->attachment = hf_retain(attachment);
    message->serial = attachment->messages_made++;
    hf_list_append(&attachment->messages, &message->link);
    hf_list_init(&message->placed);
    if (place)
        hf_list_append(&attachment->placed, &message->placed);
    attachment->used += data.size + OVERHEAD;
    return message;
}

static struct attachment *attachment_for(const struct hf_comm *comm)
{
    struct attachment *attachment = attachment_of(comm);
    if (!attachment && comm->session)
        attachment = attachment_of(comm->session);
    return attachment ? attachment : attachment_of(NULL);
}

static bool has_room(const struct attachment *attachment, size_t size)
{
    return size <= attachment->capacity && attachment->used <= attachment->capacity - size;
}

int hf_bsend_data(struct hf_cursor data, int dest, int tag, struct hf_comm *comm, int *fault)
{
    *fault = MPI_SUCCESS;
    if (dest == MPI_PROC_NULL) {
        hf_daemon_check();
        *fault = hf_proc_null_outcome(comm);
        return MPI_SUCCESS;
    }
    struct attachment *attachment = attachment_for(comm);
    if (!attachment)
        return hf_fail(MPI_ERR_BUFFER, "no buffer is attached");
    /* Poll, since a program that only calls MPI_Bsend would otherwise never advance its earlier messages. */
    if (attachment->used)
        hf_progress();
    while (!has_room(attachment, data.size))
        if (!hf_progress())
            return hf_fail(MPI_ERR_BUFFER, "no room for %zu bytes in the attached buffer of %zu, with %zu in use",
                           data.size, attachment->capacity, attachment->used);
    if (hf_send_at_once(&data, dest, tag, comm, 0))
        return MPI_SUCCESS;
    struct message *message = hf_retain(store(attachment, data, comm));
    if (!message)
        return hf_out_of_memory(data.size);
    hf_operation_send(&message->transfer, dest, tag, comm, HF_SEND_IN_BACKGROUND);
    *fault = message->transfer.request.error;
    hf_release(message);
    return MPI_SUCCESS;
}

int hf_bsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm)
{
    int fault;
    HF_TRY(hf_bsend_data(hf_cursor_of(buffer, count, type), dest, tag, comm, &fault));
    return fault ? hf_comm_explain(comm, fault) : MPI_SUCCESS;
}

int hf_ibsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
              struct hf_request **request)
{
    int fault;
    HF_TRY(hf_bsend_data(hf_cursor_of(buffer, count, type), dest, tag, comm, &fault));
    *request = &hf_operation_new(hf_cursor_of_bytes(NULL, 0), comm)->request;
    hf_request_complete(*request, fault);
    return MPI_SUCCESS;
}
