/* MPI_Sendrecv_replace, MPI_Isendrecv and MPI_Isendrecv_replace. As in MPI_Sendrecv, the send and the receive each
 * complete even if the other fails. Otherwise a dead neighbour on one side would leave the live neighbour on the other
 * side waiting. */
#include <stdlib.h>

#include "libmpi/p2p/operation.h"
#include "libmpi/p2p/p2p.h"

struct exchange {
    struct hf_request request;
    struct hf_transfer send, receive;
    void *copy; /* a copy of the data to send, if the receive overwrites the original */
};

static int copy_packed(struct hf_cursor data, void **copy)
{
    if (!(*copy = malloc(HF_MAX(data.size, 1))))
        return hf_out_of_memory(data.size);
    hf_cursor_pack(&data, *copy, data.size);
    return MPI_SUCCESS;
}

int hf_sendrecv_replace(void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int send_tag, int source,
                        int receive_tag, struct hf_comm *comm, MPI_Status *status)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    if (hf_send_at_once(&data, dest, send_tag, comm, 0))
        return hf_recv(buffer, count, type, source, receive_tag, comm, status);
    void *copy;
    HF_TRY(copy_packed(data, &copy));
    int error = hf_sendrecv(copy, (MPI_Count)data.size, HF_TYPE(MPI_BYTE), dest, send_tag, buffer, count, type, source,
                            receive_tag, comm, status);
    free(copy);
    return error;
}

static void on_half_complete(struct hf_request *half)
{
    struct exchange *exchange = half->listener;
    const struct hf_request *send = &exchange->send.request, *receive = &exchange->receive.request;
    if (!send->complete || !receive->complete)
        return;
    exchange->request.source = receive->source;
    exchange->request.tag = receive->tag;
    exchange->request.bytes = receive->bytes;
    exchange->request.cancelled = receive->cancelled;
    hf_request_complete(&exchange->request, send->error ? send->error : receive->error);
}

/* Only the receive is cancelled, since one status cannot report the outcomes of two cancels. */
static int cancel(struct hf_request *request)
{
    return hf_operation_cancel(&((struct exchange *)request)->receive.request);
}

static bool is_stalled(struct hf_request *request)
{
    return hf_operation_is_stalled(&((struct exchange *)request)->receive.request);
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct exchange *exchange = (const struct exchange *)request;
    hf_transfer_describe(exchange->receive.request.complete ? &exchange->send.request : &exchange->receive.request,
                         waiting);
}

static void destroy(struct hf_object *object)
{
    struct exchange *exchange = (struct exchange *)object;
    hf_release(exchange->send.data.type);
    hf_release(exchange->receive.data.type);
    hf_release(exchange->request.owner);
    free(exchange->copy);
    free(exchange);
}

static void prepare_half(struct exchange *exchange, struct hf_transfer *half, struct hf_cursor data)
{
    hf_operation_prepare(half, &hf_operation_class, NULL, data, (struct hf_comm *)exchange->request.owner);
    hf_retain(data.type);
    half->request.on_complete = on_half_complete;
    half->request.listener = exchange;
}

static struct exchange *begin(struct hf_cursor out, int dest, int send_tag, struct hf_cursor in, int source,
                              int receive_tag, struct hf_comm *comm)
{
    static const struct hf_request_class class = {.cancel = cancel, .is_stalled = is_stalled, .describe = describe};
    struct exchange *exchange = hf_allocate(sizeof *exchange);
    hf_request_init(&exchange->request, &class, destroy);
    exchange->request.owner = hf_retain(comm);
    prepare_half(exchange, &exchange->send, out);
    prepare_half(exchange, &exchange->receive, in);
    hf_operation_receive(&exchange->receive, source, receive_tag, comm);
    if (hf_send_at_once(&out, dest, send_tag, comm, 0))
        hf_request_complete(&exchange->send.request, MPI_SUCCESS);
    else
        hf_operation_send(&exchange->send, dest, send_tag, comm, HF_SEND_MAY_WAIT);
    return exchange;
}

int hf_isendrecv(const void *send_buffer, MPI_Count send_count, struct hf_datatype *send_type, int dest, int send_tag,
                 void *receive_buffer, MPI_Count receive_count, struct hf_datatype *receive_type, int source,
                 int receive_tag, struct hf_comm *comm, struct hf_request **request)
{
    struct hf_cursor out = hf_cursor_of(send_buffer, send_count, send_type);
    struct hf_cursor in = hf_cursor_of(receive_buffer, receive_count, receive_type);
    *request = &begin(out, dest, send_tag, in, source, receive_tag, comm)->request;
    return MPI_SUCCESS;
}

int hf_isendrecv_replace(void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int send_tag, int source,
                         int receive_tag, struct hf_comm *comm, struct hf_request **request)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    void *copy;
    HF_TRY(copy_packed(data, &copy));
    struct exchange *exchange =
        begin(hf_cursor_of_bytes(copy, data.size), dest, send_tag, data, source, receive_tag, comm);
    exchange->copy = copy;
    *request = &exchange->request;
    return MPI_SUCCESS;
}
