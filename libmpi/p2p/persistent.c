/* Persistent sends and receives. */
#include <stdlib.h>

#include "libmpi/p2p/buffered.h"
#include "libmpi/p2p/operation.h"
#include "libmpi/p2p/p2p.h"

struct persistent {
    struct hf_transfer transfer;
    struct hf_cursor data; /* the user's buffer, count and datatype, copied to `transfer` at each start */
    int rank, tag;
    enum hf_send_flags flags;
};

static struct persistent *rewound(struct hf_request *request)
{
    struct persistent *persistent = (struct persistent *)request;
    persistent->transfer.data = persistent->data;
    request->source = MPI_ANY_SOURCE;
    request->tag = MPI_ANY_TAG;
    request->bytes = 0;
    request->unreceived = false;
    return persistent;
}

static int start_send(struct hf_request *request)
{
    struct persistent *send = rewound(request);
    struct hf_comm *comm = (struct hf_comm *)request->owner;
    if (hf_send_at_once(&send->data, send->rank, send->tag, comm, send->flags))
        hf_request_complete(request, MPI_SUCCESS);
    else
        hf_operation_send(&send->transfer, send->rank, send->tag, comm, send->flags | HF_SEND_MAY_WAIT);
    return MPI_SUCCESS;
}

static int start_buffered_send(struct hf_request *request)
{
    struct persistent *send = rewound(request);
    int fault;
    HF_TRY(hf_bsend_data(send->data, send->rank, send->tag, (struct hf_comm *)request->owner, &fault));
    hf_request_complete(request, fault);
    return MPI_SUCCESS;
}

static int start_receive(struct hf_request *request)
{
    struct persistent *receive = rewound(request);
    hf_operation_receive(&receive->transfer, receive->rank, receive->tag, (struct hf_comm *)request->owner);
    return MPI_SUCCESS;
}

static void destroy(struct hf_object *object)
{
    struct persistent *persistent = (struct persistent *)object;
    hf_release(persistent->data.type);
    hf_release(persistent->transfer.request.owner);
    free(persistent);
}

static struct hf_request *create(const struct hf_request_class *class, struct hf_cursor data, int rank, int tag,
                                 struct hf_comm *comm, enum hf_send_flags flags)
{
    struct persistent *persistent = hf_allocate(sizeof *persistent);
    *persistent = (struct persistent){.data = data, .rank = rank, .tag = tag, .flags = flags};
    hf_operation_prepare(&persistent->transfer, class, destroy, data, hf_retain(comm));
    hf_retain(data.type);
    return &persistent->transfer.request;
}

int hf_send_init(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
                 struct hf_request **request, enum hf_send_flags flags)
{
    static const struct hf_request_class class = {
        .start = start_send, .cancel = hf_operation_cancel, .describe = hf_transfer_describe};
    *request = create(&class, hf_cursor_of(buffer, count, type), dest, tag, comm, flags);
    return MPI_SUCCESS;
}

int hf_bsend_init(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag,
                  struct hf_comm *comm, struct hf_request **request)
{
    static const struct hf_request_class class = {.start = start_buffered_send};
    *request = create(&class, hf_cursor_of(buffer, count, type), dest, tag, comm, 0);
    return MPI_SUCCESS;
}

int hf_recv_init(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
                 struct hf_request **request)
{
    static const struct hf_request_class class = {.start = start_receive,
                                                  .cancel = hf_operation_cancel,
                                                  .is_stalled = hf_operation_is_stalled,
                                                  .describe = hf_transfer_describe};
    *request = create(&class, hf_cursor_of(buffer, count, type), source, tag, comm, 0);
    return MPI_SUCCESS;
}
