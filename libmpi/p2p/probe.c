/* Probes, and the receives of probed messages (MPI_Mrecv and MPI_Imrecv). */
#include <stdlib.h>

#include "libmpi/p2p/operation.h"
#include "libmpi/p2p/p2p.h"
#include "libmpi/progress/progress.h"

struct hf_message {
    struct hf_object object;
    struct hf_comm *comm;
    struct hf_arrival *arrival;
};

/* The state of a probe. It starts with a dummy request, so that `holdfast why` can report what the probe waits for. */
struct probe {
    struct hf_request request;
    struct hf_comm *comm;
    struct hf_peer *peer; /* NULL for any source */
    struct hf_match_entry *found;
};

static struct hf_message no_proc;

HF_AT_LOAD static void predefine_no_proc(void)
{
    hf_object_init(&no_proc.object, HF_KIND_MESSAGE, NULL);
    hf_object_predefine(&no_proc.object, MPI_MESSAGE_NO_PROC);
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct probe *probe = (const struct probe *)request;
    waiting->context = probe->comm->p2p->context;
    waiting->proc = probe->peer ? (int32_t)probe->peer->proc : -1;
    waiting->tag = request->tag;
    waiting->kind = HF_WAIT_RECEIVE;
}

/* Looks once for a matching message. Returns true if the probe is over, with either a message or an error. */
static inline bool look(struct probe *probe)
{
    struct hf_inbox *inbox = probe->comm->p2p;
    if ((probe->found = hf_match_message(&inbox->messages, probe->request.source, probe->request.tag)))
        return true;
    if (inbox->revoked)
        probe->request.error = MPIX_ERR_REVOKED;
    else if (probe->peer ? probe->peer->state == HF_PEER_FAILED
                         : hf_peers.dead_count && hf_comm_is_stalled(probe->comm))
        probe->request.error = MPIX_ERR_PROC_FAILED;
    return probe->request.error != MPI_SUCCESS;
}

static void destroy(struct hf_object *object)
{
    hf_release(((struct hf_message *)object)->comm);
    free(object);
}

static struct hf_message *take(struct hf_comm *comm, struct hf_arrival *arrival)
{
    struct hf_message *message = hf_allocate(sizeof *message);
    hf_object_init(&message->object, HF_KIND_MESSAGE, destroy);
    message->comm = hf_retain(comm);
    message->arrival = arrival;
    hf_match_remove(&comm->p2p->messages, &arrival->entry);
    return message;
}

int hf_probe(int source, int tag, struct hf_comm *comm, int *found, struct hf_message **message, MPI_Status *status)
{
    static const struct hf_request_class class = {.describe = describe};
    if (source == MPI_PROC_NULL) {
        hf_daemon_check();
        if (found)
            *found = false;
        HF_TRY(hf_proc_null_outcome(comm));
        hf_status_fill(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        if (found)
            *found = true;
        if (message)
            *message = &no_proc;
        return MPI_SUCCESS;
    }
    /* Clearing the whole request would double the time of a probe that finds nothing. */
    struct probe probe;
    probe.request.class = &class;
    probe.request.complete = false;
    probe.request.error = MPI_SUCCESS;
    probe.request.source = source;
    probe.request.tag = tag;
    probe.comm = hf_retain(comm);
    probe.peer = source == MPI_ANY_SOURCE ? NULL : hf_comm_peer(comm, source);
    if (found) {
        hf_progress_once();
        *found = look(&probe) && probe.found;
    } else {
        hf_progress();
        HF_WAIT_UNTIL(look(&probe), &probe.request);
    }
    if (probe.found) {
        struct hf_arrival *arrival = HF_CONTAINER(probe.found, struct hf_arrival, entry);
        hf_status_fill(status, arrival->frame.source, arrival->frame.tag, (MPI_Count)arrival->frame.size);
        if (message)
            *message = take(comm, arrival);
    }
    return hf_operation_let_go(comm, probe.request.error ? hf_comm_explain(comm, probe.request.error) : MPI_SUCCESS);
}

static void destroy_empty(struct hf_object *object)
{
    free(object);
}

static struct hf_request *receive_nothing(void)
{
    static const struct hf_request_class class = {0};
    struct hf_request *request = hf_allocate(sizeof *request);
    hf_request_init(request, &class, destroy_empty);
    request->source = MPI_PROC_NULL;
    request->complete = true;
    return request;
}

static struct hf_transfer *receive(struct hf_cursor data, struct hf_message *message)
{
    struct hf_transfer *transfer = hf_operation_new(data, message->comm);
    transfer->entry.tag = message->arrival->frame.tag;
    hf_daemon_check();
    if (transfer->inbox->revoked) {
        hf_arrival_free(message->arrival);
        hf_request_complete(&transfer->request, MPIX_ERR_REVOKED);
    } else {
        hf_transfer_accept(transfer, message->arrival);
    }
    hf_release(message);
    return transfer;
}

int hf_imrecv(void *buffer, MPI_Count count, struct hf_datatype *type, struct hf_message **message,
              struct hf_request **request)
{
    *request =
        *message == &no_proc ? receive_nothing() : &receive(hf_cursor_of(buffer, count, type), *message)->request;
    *message = NULL;
    return MPI_SUCCESS;
}

int hf_mrecv(void *buffer, MPI_Count count, struct hf_datatype *type, struct hf_message **message, MPI_Status *status)
{
    struct hf_message *matched = *message;
    *message = NULL;
    if (matched == &no_proc) {
        hf_status_fill(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        return MPI_SUCCESS;
    }
    struct hf_comm *comm = matched->comm;
    struct hf_transfer *transfer = receive(hf_cursor_of(buffer, count, type), matched);
    int error = hf_operation_await(transfer, comm, status);
    if (error)
        hf_error_blame(&comm->object);
    hf_release(transfer);
    return error;
}
