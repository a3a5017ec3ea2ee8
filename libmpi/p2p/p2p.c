/* Sends and receives, blocking and not. */
#include "libmpi/p2p/p2p.h"

#include <stdlib.h>

#include "libmpi/p2p/operation.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"

enum { SPARE_LIMIT = 1024 };

/* From this size on, a nonblocking receive goes on while the program computes. */
enum { OVERLAPPED_BYTES = 256 * HF_KIB };

static struct hf_transfer *spares[SPARE_LIMIT];
static size_t spare_count;

int hf_operation_cancel(struct hf_request *request)
{
    hf_transfer_cancel((struct hf_transfer *)request);
    return MPI_SUCCESS;
}

static inline bool is_stalled(const struct hf_request *request)
{
    const struct hf_transfer *transfer = (const struct hf_transfer *)request;
    return HF_UNLIKELY(hf_peers.dead_count) && transfer->stage == HF_TRANSFER_POSTED && !transfer->peer &&
           hf_comm_is_stalled((struct hf_comm *)request->owner);
}

bool hf_operation_is_stalled(struct hf_request *request)
{
    return is_stalled(request);
}

const struct hf_request_class hf_operation_class = {
    .cancel = hf_operation_cancel, .is_stalled = hf_operation_is_stalled, .describe = hf_transfer_describe};

/* All nonblocking sends that complete at once share this request, so that they allocate nothing. */
static struct hf_transfer sent_at_once = {.request = {.object = {.kind = HF_KIND_REQUEST, .references = 1},
                                                      .class = &hf_operation_class,
                                                      .active = true,
                                                      .complete = true,
                                                      .source = MPI_ANY_SOURCE,
                                                      .tag = MPI_ANY_TAG}};

static void destroy(struct hf_object *object)
{
    struct hf_transfer *transfer = (struct hf_transfer *)object;
    hf_progress_thread_errand(&transfer->errand, false);
    hf_release(transfer->data.type);
    hf_release(transfer->request.owner);
    if (spare_count < SPARE_LIMIT)
        spares[spare_count++] = transfer;
    else
        free(transfer);
}

/* Allocates a transfer for a nonblocking call. */
static inline struct hf_transfer *make_transfer(struct hf_cursor data, struct hf_comm *comm)
{
    struct hf_transfer *transfer = spare_count ? spares[--spare_count] : hf_allocate(sizeof *transfer);
    hf_operation_prepare(transfer, &hf_operation_class, destroy, data, hf_retain(comm));
    hf_retain(data.type);
    return transfer;
}

struct hf_transfer *hf_operation_new(struct hf_cursor data, struct hf_comm *comm)
{
    return make_transfer(data, comm);
}

static inline __attribute__((always_inline)) void await(struct hf_transfer *transfer)
{
    struct hf_request *request = &transfer->request;
    while (!request->complete) {
        HF_WAIT_FOR(request, is_stalled(request));
        if (HF_LIKELY(request->complete))
            return;
        /* A possible sender has failed. Poll once more before failing the MPI_ANY_SOURCE receive, since a matching
         * message may already have arrived. */
        hf_progress();
        if (is_stalled(request))
            hf_transfer_abort(transfer, MPIX_ERR_PROC_FAILED);
    }
}

/* Speeds up a blocking call that expects a quick reply: polls all transports once and, if nothing happened, spins
 * briefly on this peer alone. */
static inline void expect_quick_answer(const struct hf_transfer *transfer)
{
    struct hf_peer *peer = transfer->peer;
    if (peer && peer->transport->listen && !hf_is_oversubscribed() && !hf_progress())
        peer->transport->listen(peer);
}

static inline int outcome(const struct hf_request *request, struct hf_comm *comm, MPI_Status *status)
{
    hf_status_fill(status, request->source, request->tag, request->bytes);
    return HF_LIKELY(!request->error) ? MPI_SUCCESS : hf_comm_explain(comm, request->error);
}

/* Waits for a transfer in a multithreaded program. It retains the communicator and the datatype meanwhile, since
 * another thread may free them. */
static __attribute__((noinline)) int await_among_threads(struct hf_transfer *transfer, struct hf_comm *comm,
                                                         MPI_Status *status)
{
    hf_retain(comm);
    hf_retain(transfer->data.type);
    await(transfer);
    hf_release(transfer->data.type);
    return hf_operation_let_go(comm, outcome(&transfer->request, comm, status));
}

static inline __attribute__((always_inline)) int conclude(struct hf_transfer *transfer, struct hf_comm *comm,
                                                          MPI_Status *status)
{
    if (!transfer->request.complete) {
        if (HF_UNLIKELY(hf_state.threaded))
            return await_among_threads(transfer, comm, status);
        expect_quick_answer(transfer);
        await(transfer);
    }
    return outcome(&transfer->request, comm, status);
}

int hf_operation_await(struct hf_transfer *transfer, struct hf_comm *comm, MPI_Status *status)
{
    return conclude(transfer, comm, status);
}

/* Initializes a blocking call's transfer, which is on the stack. The program gets no MPI_Request for it, so to save
 * time this sets fewer fields than hf_operation_prepare does. */
static inline void prepare_blocking(struct hf_transfer *transfer, struct hf_cursor data, struct hf_comm *comm)
{
    struct hf_request *request = &transfer->request;
    request->class = &hf_operation_class;
    request->owner = &comm->object;
    request->on_complete = NULL;
    request->complete = false;
    request->source = MPI_ANY_SOURCE;
    request->tag = MPI_ANY_TAG;
    request->bytes = 0;
    transfer->data = data;
    transfer->inbox = comm->p2p;
    transfer->stage = HF_TRANSFER_IDLE;
}

/* The slow path of a blocking send. It is not inlined, so that the fast path needs little stack and few registers. */
static __attribute__((noinline)) int send_and_wait(const struct hf_cursor *data, int dest, int tag,
                                                   struct hf_comm *comm, enum hf_send_flags flags)
{
    struct hf_transfer transfer;
    prepare_blocking(&transfer, *data, comm);
    hf_operation_send(&transfer, dest, tag, comm, flags);
    return conclude(&transfer, comm, MPI_STATUS_IGNORE);
}

int hf_send(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
            enum hf_send_flags flags)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    return HF_LIKELY(hf_send_at_once(&data, dest, tag, comm, flags)) ? MPI_SUCCESS
                                                                     : send_and_wait(&data, dest, tag, comm, flags);
}

int hf_isend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
             struct hf_request **request, enum hf_send_flags flags)
{
    struct hf_cursor data = hf_cursor_of(buffer, count, type);
    if (hf_send_at_once(&data, dest, tag, comm, flags)) {
        *request = hf_retain(&sent_at_once);
        return MPI_SUCCESS;
    }
    struct hf_transfer *transfer = make_transfer(data, comm);
    *request = &transfer->request;
    hf_operation_send(transfer, dest, tag, comm, flags | HF_SEND_MAY_WAIT);
    return MPI_SUCCESS;
}

int hf_recv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
            MPI_Status *status)
{
    struct hf_transfer transfer;
    prepare_blocking(&transfer, hf_cursor_of(buffer, count, type), comm);
    hf_operation_receive(&transfer, source, tag, comm);
    return conclude(&transfer, comm, status);
}

int hf_irecv(void *buffer, MPI_Count count, struct hf_datatype *type, int source, int tag, struct hf_comm *comm,
             struct hf_request **request)
{
    struct hf_transfer *transfer = make_transfer(hf_cursor_of(buffer, count, type), comm);
    *request = &transfer->request;
    hf_operation_receive(transfer, source, tag, comm);
    if (HF_UNLIKELY(transfer->data.size >= OVERLAPPED_BYTES) && !transfer->request.complete)
        hf_progress_thread_errand(&transfer->errand, true);
    return MPI_SUCCESS;
}

int hf_sendrecv(const void *send_buffer, MPI_Count send_count, struct hf_datatype *send_type, int dest, int send_tag,
                void *receive_buffer, MPI_Count receive_count, struct hf_datatype *receive_type, int source,
                int receive_tag, struct hf_comm *comm, MPI_Status *status)
{
    struct hf_transfer receive;
    prepare_blocking(&receive, hf_cursor_of(receive_buffer, receive_count, receive_type), hf_retain(comm));
    hf_retain(receive.data.type);
    hf_operation_receive(&receive, source, receive_tag, comm);
    int send_error = hf_send(send_buffer, send_count, send_type, dest, send_tag, comm, 0);
    await(&receive);
    int receive_error = outcome(&receive.request, comm, status);
    hf_release(receive.data.type);
    return hf_operation_let_go(comm, send_error ? send_error : receive_error);
}
