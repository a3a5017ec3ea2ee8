/* Sends and receives, blocking and not. */
#include "libmpi/p2p/p2p.h"

#include <stdlib.h>

#include "libmpi/runtime/daemon.h"
#include "libmpi/runtime/progress.h"

enum { SPARE_LIMIT = 1024 };

static struct hf_transfer *spares[SPARE_LIMIT];
static size_t spare_count;

static int cancel_receive(struct hf_request *request)
{
    struct hf_transfer *transfer = (struct hf_transfer *)request;
    if (transfer->stage == HF_TRANSFER_POSTED) {
        request->cancelled = true;
        hf_transfer_abort(transfer, MPI_SUCCESS);
    }
    return MPI_SUCCESS;
}

static bool is_stalled(struct hf_request *request)
{
    const struct hf_transfer *transfer = (struct hf_transfer *)request;
    return HF_UNLIKELY(hf_peers.dead_count) && transfer->stage == HF_TRANSFER_POSTED && !transfer->peer &&
           hf_comm_is_stalled((struct hf_comm *)request->owner);
}

static const struct hf_request_class send_class = {.describe = hf_transfer_describe};
static const struct hf_request_class receive_class = {
    .cancel = cancel_receive, .is_stalled = is_stalled, .describe = hf_transfer_describe};

static void destroy(struct hf_object *object)
{
    struct hf_transfer *transfer = (struct hf_transfer *)object;
    hf_release(transfer->data.type);
    hf_release(transfer->request.owner);
    if (spare_count < SPARE_LIMIT)
        spares[spare_count++] = transfer;
    else
        free(transfer);
}

static void prepare(struct hf_transfer *transfer, const struct hf_request_class *class, struct hf_cursor data,
                    struct hf_comm *comm)
{
    hf_request_init(&transfer->request, class, destroy);
    transfer->request.owner = &comm->object;
    transfer->data = data;
    transfer->inbox = comm->p2p;
    transfer->stage = HF_TRANSFER_IDLE;
}

/* A transfer that outlives the call. */
static struct hf_transfer *make_transfer(const struct hf_request_class *class, struct hf_cursor data,
                                         struct hf_comm *comm)
{
    struct hf_transfer *transfer = spare_count ? spares[--spare_count] : hf_allocate(sizeof *transfer);
    prepare(transfer, class, data, hf_retain(comm));
    hf_retain(data.type);
    return transfer;
}

static inline bool send_at_once(const struct hf_cursor *data, int dest, int tag, struct hf_comm *comm,
                                enum hf_send_flags flags)
{
    hf_daemon_check();
    return dest == MPI_PROC_NULL ||
           (!(flags & HF_SEND_SYNCHRONOUS) && hf_send_now(hf_comm_peer(comm, dest), comm->p2p, comm->rank, tag, data));
}

static void start_send(struct hf_transfer *transfer, int dest, int tag, struct hf_comm *comm, enum hf_send_flags flags)
{
    transfer->peer = hf_comm_peer(comm, dest);
    transfer->entry.source = comm->rank;
    transfer->entry.tag = tag;
    hf_transfer_send(transfer, flags);
}

static void start_receive(struct hf_transfer *transfer, int source, int tag, struct hf_comm *comm)
{
    hf_daemon_check();
    if (source == MPI_PROC_NULL) {
        transfer->request.source = MPI_PROC_NULL;
        hf_request_complete(&transfer->request, MPI_SUCCESS);
        return;
    }
    transfer->peer = source == MPI_ANY_SOURCE ? NULL : hf_comm_peer(comm, source);
    transfer->entry.source = source;
    transfer->entry.tag = tag;
    hf_transfer_receive(transfer);
}

static int finish_blocking(struct hf_transfer *transfer, struct hf_comm *comm, MPI_Status *status)
{
    struct hf_request *request = &transfer->request;
    HF_WAIT_UNTIL(request->complete || is_stalled(request), request);
    if (HF_UNLIKELY(!request->complete)) {
        /* A message that has already come is preferred to the error. */
        hf_progress();
        if (is_stalled(request))
            hf_transfer_abort(transfer, MPIX_ERR_PROC_FAILED);
        return finish_blocking(transfer, comm, status);
    }
    hf_status_fill(status, request->source, request->tag, request->bytes);
    return HF_LIKELY(!request->error) ? MPI_SUCCESS : hf_comm_explain(comm, request->error);
}

int hf_send(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
            enum hf_send_flags flags)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    if (send_at_once(&data, dest, tag, comm, flags))
        return MPI_SUCCESS;
    struct hf_transfer transfer;
    prepare(&transfer, &send_class, data, comm);
    start_send(&transfer, dest, tag, comm, flags);
    return finish_blocking(&transfer, comm, MPI_STATUS_IGNORE);
}

int hf_isend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
             struct hf_request **request, enum hf_send_flags flags)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    bool sent = send_at_once(&data, dest, tag, comm, flags);
    struct hf_transfer *transfer = make_transfer(&send_class, data, comm);
    *request = &transfer->request;
    if (sent)
        transfer->request.complete = true;
    else
        start_send(transfer, dest, tag, comm, flags | HF_SEND_MAY_WAIT);
    return MPI_SUCCESS;
}

int hf_recv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
            MPI_Status *status)
{
    struct hf_transfer transfer;
    prepare(&transfer, &receive_class, hf_cursor_of(buffer, count, type), comm);
    start_receive(&transfer, source, tag, comm);
    return finish_blocking(&transfer, comm, status);
}

int hf_irecv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
             struct hf_request **request)
{
    struct hf_transfer *transfer = make_transfer(&receive_class, hf_cursor_of(buffer, count, type), comm);
    *request = &transfer->request;
    start_receive(transfer, source, tag, comm);
    return MPI_SUCCESS;
}

int hf_sendrecv(const void *send_buffer, MPI_Count send_count, struct hf_datatype *send_type, int dest, int send_tag,
                void *receive_buffer, MPI_Count receive_count, struct hf_datatype *receive_type, int source,
                int receive_tag, struct hf_comm *comm, MPI_Status *status)
{
    struct hf_transfer receive;
    prepare(&receive, &receive_class, hf_cursor_of(receive_buffer, receive_count, receive_type), comm);
    start_receive(&receive, source, receive_tag, comm);
    int send_error = hf_send(send_buffer, send_count, send_type, dest, send_tag, comm, 0);
    int receive_error = finish_blocking(&receive, comm, status);
    return send_error ? send_error : receive_error;
}
