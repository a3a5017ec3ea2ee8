/* The progress thread answers the daemon's inquiries. It cannot rely on the library's lock, which a single-threaded
 * program does not take. So it reads only the list of communicators, which has its own lock, and counters and names
 * that may be stale. The program's thread reads the message queues for it, if it is waiting or polling. */
#include "libmpi/env/inspection.h"

#include <pthread.h>
#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/core/communicator.h"
#include "libmpi/message/transfer.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/peer.h"
#include "proto/base/map.h"
#include "proto/wire/message.h"
#include "proto/wire/socket.h"
#include "survey.pb-c.h"

enum {
    ENVELOPE_LIMIT = 32,
    COMMUNICATOR_BYTES_LIMIT = 256 * HF_KIB,
    /* How long to wait for the program's thread to read the queues: if it seems to wait or poll, and if not. */
    PATIENCE_MS = 250,
    GLANCE_MS = 10,
};

#define GLIMPSE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

struct listing {
    const Hf__Inquiry *inquiry;
    Hf__Inspection *inspection;
    uint64_t awaited_context;
    size_t bytes;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t visited = PTHREAD_COND_INITIALIZER;
static Hf__Inspection *wants_queues;

static Hf__Envelope *new_envelope(const struct hf_comm *comm, const struct hf_peer *peer, int tag)
{
    return HF_NEW_MESSAGE(Envelope, envelope, .context = comm->context, .proc = peer ? (int32_t)peer->proc : -1,
                          .tag = tag);
}

/* A collective's tag is the low bits of its number. */
static uint64_t collective_tagged(const struct hf_comm *comm, int tag)
{
    return comm->collectives_made - ((comm->collectives_made - 1 - (uint64_t)tag) & ((1 << 30) - 1));
}

static void read_queues_of(const struct hf_comm *comm, void *argument)
{
    Hf__Inspection *inspection = argument;
    inspection->activity += comm->p2p->receives.serial + comm->p2p->messages.serial + comm->collectives_made;
    for (int collective = 0; collective < 2; collective++) {
        struct hf_inbox *inbox = collective ? comm->collective : comm->p2p;
        HF_LIST_EACH (transfer, &inbox->receives.order, struct hf_transfer, entry.order) {
            if (inspection->n_receives == ENVELOPE_LIMIT)
                break;
            Hf__Envelope *envelope = new_envelope(comm, transfer->peer, transfer->entry.tag);
            envelope->collective = collective ? collective_tagged(comm, transfer->entry.tag) : 0;
            *HF_APPEND(inspection->receives, inspection->n_receives) = envelope;
        }
    }
    HF_LIST_EACH (arrival, &comm->p2p->messages.order, struct hf_arrival, entry.order) {
        if (inspection->n_unreceived == ENVELOPE_LIMIT)
            break;
        *HF_APPEND(inspection->unreceived, inspection->n_unreceived) =
            new_envelope(comm, arrival->peer, arrival->entry.tag);
    }
}

static void list_unsent(Hf__Inspection *inspection)
{
    for (uint32_t proc = 0; proc < hf_peers.size; proc++) {
        struct hf_peer *peer = hf_peers.by_proc[proc];
        if (peer && hf_peer_has_unsent(peer))
            *HF_APPEND(inspection->sending_to, inspection->n_sending_to) = proc;
    }
}

/* In the program's thread. */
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

static void ask_for_queues(Hf__Inspection *inspection)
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

static bool is_among(uint64_t context, Hf__Envelope *const *envelopes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (envelopes[i]->context == context)
            return true;
    return false;
}

static void describe(const struct hf_comm *comm, struct listing *listing)
{
    Hf__Inspection *inspection = listing->inspection;
    if ((inspection->partial |= listing->bytes > COMMUNICATOR_BYTES_LIMIT))
        return;
    struct hf_runs runs = hf_comm_runs(comm);
    Hf__Communicator *made =
        HF_NEW_MESSAGE(Communicator, communicator, .context = comm->context,
                       .name = hf_format("%.*s", (int)sizeof comm->name - 1, comm->name),
                       .purpose = (Hf__Communicator__Purpose)comm->purpose, .n_group = runs.count, .group = runs.values,
                       .local_size = comm->inter ? (uint32_t)comm->size : 0,
                       .collectives = GLIMPSE(comm->collectives_made), .revoked = GLIMPSE(comm->p2p->revoked));
    listing->bytes += protobuf_c_message_get_packed_size(&made->base);
    *HF_APPEND(inspection->communicators, inspection->n_communicators) = made;
}

static void list_communicator(const struct hf_comm *comm, void *argument)
{
    struct listing *listing = argument;
    const Hf__Inquiry *inquiry = listing->inquiry;
    Hf__Inspection *inspection = listing->inspection;
    bool awaited = comm->context == listing->awaited_context ||
                   is_among(comm->context, inspection->receives, inspection->n_receives) ||
                   is_among(comm->context, inspection->unreceived, inspection->n_unreceived);
    if (awaited || inquiry->communicators || (inquiry->windows && comm->purpose == HF_FOR_WINDOW))
        describe(comm, listing);
    for (size_t i = 0; i < inquiry->n_contexts; i++)
        if (inquiry->contexts[i] == comm->context)
            *HF_APPEND(inspection->positions, inspection->n_positions) = HF_NEW_MESSAGE(
                Position, position, .context = comm->context, .collectives = GLIMPSE(comm->collectives_made),
                .agreements = GLIMPSE(comm->agreements_made));
}

/* Estimates the number of MPI calls, since counting them would slow each one. Every call stores a pointer to its name.
 * This replaces the pointer with one to a copy, and sees next time whether a call has overwritten it. */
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

static bool answer(int fd, const Hf__Inquiry *inquiry)
{
    const char *call = GLIMPSE(hf_state.call);
    Hf__Inspection *inspection =
        HF_NEW_MESSAGE(Inspection, inspection, .number = inquiry->number,
                       .last_call = hf_format("%s", call ? call : ""), .threaded = GLIMPSE(hf_state.multiple));
    struct listing listing = {inquiry, inspection, .awaited_context = UINT64_MAX};
    if (inquiry->waits) {
        inspection->calls = count_calls(call);
        ask_for_queues(inspection);
        listing.awaited_context = hf_context_base(GLIMPSE(hf_state.mailbox->waiting.context));
    }
    hf_comms_visit(list_communicator, &listing);
    bool sent = hf_unix_send_message(fd, inspection, NULL, 0);
    hf_message_free(inspection);
    return sent;
}

static bool serve(int fd)
{
    static struct hf_buffer input;
    /* A program that is done with MPI may have closed the descriptor, and opened another in its place. */
    if (hf_state.mailbox->may_exit || hf_unix_receive(fd, &input, NULL) <= 0)
        return false;
    bool malformed, open = true;
    Hf__Inquiry *inquiry;
    while (open && (inquiry = hf_message_take(&input, &hf__inquiry__descriptor, &malformed))) {
        open = answer(fd, inquiry);
        hf_message_free(inquiry);
    }
    return open && !malformed;
}

void hf_inspection_start(void)
{
    hf_progress_thread_serve(hf_state.inquiries, serve);
}
