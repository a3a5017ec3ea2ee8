/* The steps that every kind of send and receive is built from. An "operation" here is one send or receive (an
 * hf_transfer) on a communicator's point-to-point context. */
#pragma once

#include "libmpi/client/daemon.h"
#include "libmpi/core/communicator.h"
#include "libmpi/message/transfer.h"

extern const struct hf_request_class hf_operation_class __attribute__((visibility("hidden")));

/* The methods of hf_operation_class, for other request classes that are built on an operation. */
int hf_operation_cancel(struct hf_request *request);
bool hf_operation_is_stalled(struct hf_request *request);

/* Initializes an operation, without retaining the communicator or the datatype. */
static inline void hf_operation_prepare(struct hf_transfer *transfer, const struct hf_request_class *class,
                                        void (*destroy)(struct hf_object *), struct hf_cursor data,
                                        struct hf_comm *comm)
{
    hf_request_init(&transfer->request, class, destroy);
    transfer->request.owner = &comm->object;
    transfer->data = data;
    transfer->inbox = comm->p2p;
    transfer->stage = HF_TRANSFER_IDLE;
}

/* Allocates and prepares an operation that outlives the call, and retains its communicator and datatype. */
struct hf_transfer *hf_operation_new(struct hf_cursor data, struct hf_comm *comm);

/* The result of a send or receive with MPI_PROC_NULL. It fails on a revoked communicator, so that a rank at the edge of
 * a process grid, whose neighbour is MPI_PROC_NULL, also learns of the revoke. */
static inline int hf_proc_null_outcome(const struct hf_comm *comm)
{
    return comm->p2p->revoked ? MPIX_ERR_REVOKED : MPI_SUCCESS;
}

/* The fast path: tries to complete a send at once, without an hf_transfer. Returns whether it did. */
static inline bool hf_send_at_once(const struct hf_cursor *data, int dest, int tag, struct hf_comm *comm,
                                   enum hf_send_flags flags)
{
    hf_daemon_check();
    if (dest == MPI_PROC_NULL)
        return !comm->p2p->revoked;
    return !(flags & HF_SEND_SYNCHRONOUS) && hf_send_now(hf_comm_peer(comm, dest), comm->p2p, comm->rank, tag, data);
}

/* Starts a send that hf_send_at_once did not complete. A send to MPI_PROC_NULL gets here only after a revoke, so it
 * fails. */
static inline void hf_operation_send(struct hf_transfer *transfer, int dest, int tag, struct hf_comm *comm,
                                     enum hf_send_flags flags)
{
    if (HF_UNLIKELY(dest == MPI_PROC_NULL)) {
        hf_request_complete(&transfer->request, MPIX_ERR_REVOKED);
        return;
    }
    transfer->peer = hf_comm_peer(comm, dest);
    transfer->entry.source = comm->rank;
    transfer->entry.tag = tag;
    hf_transfer_send(transfer, flags);
}

static inline void hf_operation_receive(struct hf_transfer *transfer, int source, int tag, struct hf_comm *comm)
{
    hf_daemon_check();
    if (source == MPI_PROC_NULL) {
        transfer->request.source = MPI_PROC_NULL;
        hf_request_complete(&transfer->request, hf_proc_null_outcome(comm));
        return;
    }
    transfer->peer = source == MPI_ANY_SOURCE ? NULL : hf_comm_peer(comm, source);
    transfer->entry.source = source;
    transfer->entry.tag = tag;
    hf_transfer_receive(transfer);
}

/* Releases a blocking call's reference to `comm`, and returns `error`. If there is an error, it first notes that
 * `comm`'s error handler is the one to call. */
static inline int hf_operation_let_go(struct hf_comm *comm, int error)
{
    if (HF_UNLIKELY(error))
        hf_error_blame(&comm->object);
    hf_release(comm);
    return error;
}

/* Waits for the operation. An MPI_ANY_SOURCE receive ends with MPIX_ERR_PROC_FAILED if `comm` has a failure that the
 * program has not acknowledged. */
int hf_operation_await(struct hf_transfer *transfer, struct hf_comm *comm, MPI_Status *status);
