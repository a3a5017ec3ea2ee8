/* Reports this rank's state when the daemon asks, as for `holdfast why`. The progress thread does this, and it cannot
 * rely on the library's lock, which a single-threaded program does not take. So it reads only the list of
 * communicators, which has its own lock, and counters and names that may be stale. It asks the program's thread to read
 * the message queues, which that thread does only if it is waiting or polling in MPI. */
#include "libmpi/env/inspection.h"

#include <pthread.h>
#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/client/inquiries.h"
#include "libmpi/coll/schedule.h"
#include "libmpi/core/communicator.h"
#include "libmpi/env/stacks.h"
#include "libmpi/message/transfer.h"
#include "libmpi/progress/progress.h"
#include "libmpi/transport/peer.h"
#include "proto/base/map.h"

enum {
    /* How long to wait for the program's thread to read the queues: PATIENCE_MS if it seems to be waiting or polling in
     * MPI, and otherwise GLANCE_MS. */
    PATIENCE_MS = 250,
    GLANCE_MS = 10,
};

/* Reads a field without a lock, while the program's thread may be writing it. The value may be stale. */
#define GLIMPSE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

struct listing {
    const struct hf_inquiry *inquiry;
    struct hf_inspection *inspection;
    uint64_t awaited_context;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t visited = PTHREAD_COND_INITIALIZER;
static struct hf_inspection *wants_queues;

/* Appends a message's envelope to `list`. Returns false if the list is full. */
static bool add_envelope(struct hf_envelope_list *list, const struct hf_comm *comm, const struct hf_peer *peer, int tag,
                         uint64_t collective)
{
    if (list->count == HF_LISTED_ENVELOPES)
        return false;
    list->envelopes[list->count++] =
        (struct hf_listed_envelope){comm->context, peer ? (int32_t)peer->proc : -1, tag, collective};
    return true;
}

/* A receive that is no step of a schedule counts as a part of the latest collective. */
static uint64_t number_of_collective(const struct hf_comm *comm, const struct hf_transfer *transfer)
{
    uint64_t number = hf_collective_of(&transfer->request);
    return number ? number : HF_MAX(comm->collectives_made, 1);
}

static void read_queues_of(const struct hf_comm *comm, void *argument)
{
    struct hf_inspection *inspection = argument;
    inspection->activity += comm->p2p->receives.serial + comm->p2p->messages.serial + comm->collectives_made;
    for (int collective = 0; collective < 2; collective++) {
        struct hf_inbox *inbox = collective ? comm->collective : comm->p2p;
        HF_LIST_EACH (transfer, &inbox->receives.order, struct hf_transfer, entry.order) {
            int tag = transfer->entry.tag;
            if (!add_envelope(&inspection->receives, comm, transfer->peer, tag,
                              collective ? number_of_collective(comm, transfer) : 0))
                break;
        }
    }
    HF_LIST_EACH (arrival, &comm->p2p->messages.order, struct hf_arrival, entry.order)
        if (!add_envelope(&inspection->unreceived, comm, arrival->peer, arrival->entry.tag, 0))
            break;
}

static void list_unsent(struct hf_inspection *inspection)
{
    for (uint32_t proc = 0; proc < hf_peers.size; proc++) {
        struct hf_peer *peer = hf_peers.by_proc[proc];
        if (peer && hf_peer_has_unsent(peer))
            *HF_APPEND(inspection->sending_to.ids, inspection->sending_to.count) = proc;
    }
}

/* Lists the pending sends, receives and unexpected messages for the progress thread, which has asked for them. It runs
 * in the program's thread, from a wait or poll. */
static void read_queues(bool polling)
{
    pthread_mutex_lock(&mutex);
    if (wants_queues) {
        wants_queues->in_call = true;
        wants_queues->polling = polling;
        list_unsent(wants_queues);
        hf_comms_visit(read_queues_of, wants_queues);
    }
    wants_queues = NULL;
    hf_progress_visitor = NULL;
    pthread_cond_signal(&visited);
    pthread_mutex_unlock(&mutex);
}

static bool is_polling_call(const char *call)
{
    return strcasestr(call, "test") || strstr(call, "probe") || strstr(call, "get_status") || strstr(call, "Parrived");
}

static void ask_for_queues(struct hf_inspection *inspection)
{
    bool asleep = GLIMPSE(hf_state.mailbox->waiting.since_ns);
    uint64_t patience_ms = asleep || is_polling_call(inspection->last_call) ? PATIENCE_MS : GLANCE_MS;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t until_ns = (uint64_t)until.tv_nsec + patience_ms * 1000000;
    until = (struct timespec){until.tv_sec + (time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
    pthread_mutex_lock(&mutex);
    wants_queues = inspection;
    hf_progress_visitor = read_queues;
    if (asleep)
        hf_mailbox_wake(hf_state.control_block, hf_state.mailbox_index, hf_state.doorbells);
    while (wants_queues && !pthread_cond_clockwait(&visited, &mutex, CLOCK_MONOTONIC, &until))
        continue;
    wants_queues = NULL;
    hf_progress_visitor = NULL;
    pthread_mutex_unlock(&mutex);
}

static bool is_among(uint64_t context, const struct hf_envelope_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->envelopes[i].context == context)
            return true;
    return false;
}

static struct hf_listed_comm describe(const struct hf_comm *comm)
{
    return (struct hf_listed_comm){
        .context = comm->context,
        .collectives = GLIMPSE(comm->collectives_made),
        .name = hf_format("%.*s", (int)sizeof comm->name - 1, comm->name),
        .purpose = comm->purpose,
        .group = hf_comm_runs(comm),
        .local_size = comm->inter ? (uint32_t)comm->size : 0,
        .revoked = GLIMPSE(comm->p2p->revoked),
    };
}

static void list_communicator(const struct hf_comm *comm, void *argument)
{
    struct listing *listing = argument;
    const struct hf_inquiry *inquiry = listing->inquiry;
    struct hf_inspection *inspection = listing->inspection;
    bool awaited = comm->context == listing->awaited_context || is_among(comm->context, &inspection->receives) ||
                   is_among(comm->context, &inspection->unreceived);
    bool wanted = awaited || inquiry->communicators || (inquiry->windows && comm->purpose == HF_FOR_WINDOW);
    if (wanted && hf_inspection_admits_comm(inspection)) {
        struct hf_listed_comm listed = describe(comm);
        hf_inspection_add_comm(inspection, &listed);
    }
    for (size_t i = 0; i < inquiry->context_count; i++)
        if (inquiry->contexts[i] == comm->context)
            hf_inspection_add_position(inspection, comm->context, GLIMPSE(comm->collectives_made),
                                       GLIMPSE(comm->agreements_made));
}

/* Returns a counter that grows while the program makes MPI calls, without the cost of counting in each call. Every call
 * stores a pointer to its name in `hf_state.call`. This function replaces that with a pointer to a copy of the name, so
 * a different pointer at the next inquiry shows that there was a call. */
static uint64_t count_calls(const char *call)
{
    static struct hf_map copies;
    static char *copy;
    static uint64_t count;
    if (call && call != copy) {
        count++;
        uint64_t hash = hf_hash_text(0, call);
        if (!(copy = hf_map_get(&copies, hash)))
            hf_map_put(&copies, hash, copy = hf_format("%s", call));
        __atomic_compare_exchange_n(&hf_state.call, &call, copy, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    }
    return count + GLIMPSE(hf_statistics.sleeps) + GLIMPSE(hf_statistics.sent.eager_messages) +
           GLIMPSE(hf_statistics.sent.rendezvous_messages) + hf_statistics.file_bytes_read +
           hf_statistics.file_bytes_written;
}

static void answer(const struct hf_inquiry *inquiry, struct hf_inspection *inspection)
{
    const char *call = GLIMPSE(hf_state.call);
    inspection->last_call = call ? call : "";
    inspection->threaded = GLIMPSE(hf_state.multiple);
    struct listing listing = {inquiry, inspection, .awaited_context = UINT64_MAX};
    if (inquiry->waits) {
        inspection->calls = count_calls(call);
        ask_for_queues(inspection);
        listing.awaited_context = hf_context_base(GLIMPSE(hf_state.mailbox->waiting.context) - hf_context_shift());
    }
    if (inquiry->stacks)
        hf_stacks_list(inspection);
    hf_comms_visit(list_communicator, &listing);
}

void hf_inspection_start(void)
{
    hf_daemon_on_inquiry(answer);
}
