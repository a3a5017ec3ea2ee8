/* Fetch-and-add on the shared file pointer: a rank sends rank 0 a byte count (a "claim"), and gets the old position. */
#include <stdlib.h>

#include "libmpi/io/pointer.h"
#include "libmpi/message/transfer.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"

struct message {
    struct hf_transfer transfer;
    MPI_Count value;
};

struct hf_pointer_service {
    struct message claim;
    struct hf_file *file;
    struct hf_list ready;
    bool errand; /* set while the progress thread must answer claims, even if the program makes no MPI call */
};

/* At rank 0, one entry for each file that has received a request to advance its shared pointer, and not yet answered. A
 * receive's completion callback must not send, so it queues the entry here for serve() to answer. */
static struct hf_list ready = HF_LIST_INIT(ready);

/* Sets up a send or receive of `message->value`. It needs no tag, since the file's communicator carries no other
 * point-to-point messages. */
static struct hf_transfer *prepare(struct message *message, struct hf_comm *comm, int peer, int source,
                                   void (*on_complete)(struct hf_request *))
{
    static const struct hf_request_class class = {.describe = hf_transfer_describe};
    struct hf_transfer *transfer = &message->transfer;
    *transfer = (struct hf_transfer){.data = hf_cursor_of_bytes(&message->value, sizeof message->value),
                                     .inbox = comm->p2p,
                                     .peer = peer == MPI_ANY_SOURCE ? NULL : hf_comm_peer(comm, peer),
                                     .entry.source = source};
    hf_request_init(&transfer->request, &class, NULL);
    transfer->request.on_complete = on_complete;
    return transfer;
}

static void on_claimed(struct hf_request *request)
{
    if (request->error != MPIX_ERR_REVOKED)
        hf_list_append(&ready, &((struct hf_pointer_service *)request)->ready);
}

static void listen_for_claim(struct hf_pointer_service *service)
{
    hf_transfer_receive(prepare(&service->claim, service->file->comm, MPI_ANY_SOURCE, MPI_ANY_SOURCE, on_claimed));
}

static void on_answered(struct hf_request *request)
{
    hf_release(request->owner);
    free(request);
}

static void answer(struct hf_pointer_service *service)
{
    struct hf_file *file = service->file;
    struct message *reply = hf_allocate(sizeof *reply);
    reply->value = hf_pointer_advance(&file->shared_position, service->claim.value);
    prepare(reply, file->comm, service->claim.transfer.request.source, 0, on_answered);
    reply->transfer.request.owner = hf_retain(file->comm);
    hf_transfer_send(&reply->transfer, 0);
}

static bool serve(void)
{
    if (hf_list_empty(&ready))
        return false;
    struct hf_pointer_service *service;
    while ((service = HF_LIST_FIRST(&ready, struct hf_pointer_service, ready))) {
        hf_list_remove(&service->ready);
        if (!service->claim.transfer.request.error)
            answer(service);
        listen_for_claim(service);
    }
    return true;
}

void hf_pointer_service_start(struct hf_file *file)
{
    static bool polling;
    if (file->comm->rank || file->comm->size == 1)
        return;
    if (!polling)
        hf_progress_add(&(struct hf_poller){.poll = serve});
    polling = true;
    file->service = hf_allocate(sizeof *file->service);
    file->service->file = file;
    hf_list_init(&file->service->ready);
    listen_for_claim(file->service);
    hf_progress_thread_errand(&file->service->errand, true);
}

static void abandon(struct message *message, int error)
{
    message->transfer.request.on_complete = NULL;
    if (!message->transfer.request.complete)
        hf_transfer_abort(&message->transfer, error);
}

void hf_pointer_service_stop(struct hf_file *file)
{
    struct hf_pointer_service *service = file->service;
    if (!service)
        return;
    abandon(&service->claim, MPIX_ERR_REVOKED);
    hf_list_remove(&service->ready);
    hf_progress_thread_errand(&service->errand, false);
    free(service);
    file->service = NULL;
}

static bool has_lost_member(struct hf_comm *comm)
{
    hf_comm_update_failed(comm);
    return comm->failed_count;
}

static int ask_first_rank(struct hf_comm *comm, MPI_Count bytes, MPI_Count *position)
{
    struct message claim = {.value = bytes}, reply = {0};
    const struct hf_request *sent = &claim.transfer.request, *received = &reply.transfer.request;
    hf_transfer_receive(prepare(&reply, comm, 0, 0, NULL));
    hf_transfer_send(prepare(&claim, comm, 0, comm->rank, NULL), 0);
    HF_WAIT_UNTIL((sent->complete && (sent->error || received->complete)) || has_lost_member(comm), received);
    abandon(&claim, MPIX_ERR_PROC_FAILED);
    abandon(&reply, sent->error ? sent->error : MPIX_ERR_PROC_FAILED);
    *position = reply.value;
    return received->error;
}

int hf_pointer_claim(struct hf_file *file, MPI_Count bytes, MPI_Count *position)
{
    HF_TRY(hf_file_check_revoked(file));
    if (has_lost_member(file->comm))
        return hf_comm_explain(file->comm, MPIX_ERR_PROC_FAILED);
    if (file->comm->rank)
        return hf_comm_explain(file->comm, ask_first_rank(file->comm, bytes, position));
    /* Answer the other ranks first, or a rank 0 that does nothing but shared-pointer I/O would starve them. */
    hf_progress();
    *position = hf_pointer_advance(&file->shared_position, bytes);
    return MPI_SUCCESS;
}
