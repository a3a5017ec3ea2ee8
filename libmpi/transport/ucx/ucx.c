/* Moves the byte stream to a peer from TCP to UCX. Every stream begins on TCP, where each process sends an "offer": its
 * UCX address, and a token by which it will recognise the peer's UCX messages. The peer sends a "probe" message to that
 * address over UCX, and waits for an "echo" frame that confirms the probe's arrival. Only then does the peer send the
 * rest of its stream over UCX, in chunks that are active messages. So no send waits for UCX to connect, and two
 * processes that UCX cannot connect stay on TCP.
 *
 * The probe is needed because UCX can report an endpoint as connected although it leads nowhere, as when all hosts have
 * the same address on a container bridge.
 *
 * Active messages may arrive out of order, so each chunk carries its byte offset in the stream.
 *
 * All data is copied through the library's own buffers. If UCX were given the program's buffers, it could not be
 * stopped from writing to them after a revoke. */
#include "libmpi/transport/ucx/ucx.h"

#include <stdlib.h>

#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/ucx/library.h"
#include "proto/base/descriptors.h"
#include "proto/base/map.h"

enum {
    CHUNK_BYTES = 64 * HF_KIB,
    CHUNKS_IN_FLIGHT = 8,
    VECTORS = 256,
    MESSAGE_ID = 0,
    DESCRIPTORS_PER_LANE = 4,
    POLLS_BEFORE_FLUSH = 16384
};

/* A message with this `position` in its header is a probe, which only tests the path and carries no stream data. */
#define NOWHERE UINT64_MAX

/* With this flag, an HF_FRAME_UCX_OFFER frame has no payload, and tells the peer that the probe it sent has arrived. */
enum { ECHO = 1 };

struct chunk_header {
    uint64_t token, position;
};

struct sent_chunk {
    struct hf_list link;
    struct hf_list finished; /* the frames whose last byte is in this chunk */
    void *request;
    struct chunk_header header;
    char data[];
};

struct received_chunk {
    struct hf_list link;
    uint64_t position;
    void *data; /* owned by UCX until ucp_am_data_release */
    size_t size;
};

/* The UCX state for one peer. */
struct lane {
    struct hf_peer *peer;
    struct hf_framing *framing;
    struct hf_list busy; /* in the global `busy` list while the next poll has work to do for this peer */
    uint64_t own_token;
    struct chunk_header probe; /* the header of the probe to the peer; its `token` also goes in every chunk */
    ucp_ep_h endpoint;
    void *flush; /* the request of the ucp_ep_flush_nbx in progress; the first one connects the endpoint */
    ucs_status_t trouble;
    bool probe_sent, owes_echo, echoed, carries, unflushed, closed;
    bool errand;
    unsigned polls_until_flush;       /* 0 if no flush is due */
    struct hf_list sending, received; /* lists of chunks, in stream order */
    int sending_count;
};

static const struct hf_base_network *base;
static struct hf_transport transport;
static struct hf_map by_proc, by_token;
static struct hf_list busy = HF_LIST_INIT(busy);

static void mark_busy(struct lane *lane)
{
    if (hf_list_empty(&lane->busy))
        hf_list_append(&busy, &lane->busy);
}

static struct lane *lane_to(struct hf_peer *peer)
{
    struct lane *lane = hf_map_get(&by_proc, peer->proc);
    if (!lane) {
        lane = hf_allocate(sizeof *lane);
        lane->peer = peer;
        lane->framing = base->framing(peer);
        hf_list_init(&lane->busy);
        hf_list_init(&lane->sending);
        hf_list_init(&lane->received);
        hf_map_put(&by_proc, peer->proc, lane);
    }
    return lane;
}

/* Returns whether the UCX request has completed, and if so frees it. */
static bool is_over(struct lane *lane, void **request)
{
    ucs_status_t status =
        UCS_PTR_IS_PTR(*request) ? hf_ucx.ucp_request_check_status(*request) : UCS_PTR_STATUS(*request);
    if (status == UCS_INPROGRESS)
        return false;
    if (UCS_PTR_IS_PTR(*request))
        hf_ucx.ucp_request_free(*request);
    *request = NULL;
    if (status && !lane->trouble) {
        lane->trouble = status;
        mark_busy(lane);
    }
    return true;
}

/* Frees the chunks that UCX has sent, and completes the frames that end in them. After a UCX error the frames stay
 * pending, until the daemons declare this process or the peer failed. */
static bool finish_chunks(struct lane *lane)
{
    bool any = false;
    struct sent_chunk *chunk;
    while ((chunk = HF_LIST_FIRST(&lane->sending, struct sent_chunk, link)) && is_over(lane, &chunk->request) &&
           (!lane->trouble || lane->closed)) {
        hf_list_remove(&chunk->link);
        lane->sending_count--;
        hf_framing_finish(&chunk->finished, MPI_SUCCESS);
        free(chunk);
        any = true;
    }
    return any;
}

static void *send_message(struct lane *lane, const struct chunk_header *header, const void *data, size_t size)
{
    static const ucp_request_param_t eagerly = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                                .flags = UCP_AM_SEND_FLAG_EAGER};
    return hf_ucx.ucp_am_send_nbx(lane->endpoint, MESSAGE_ID, header, sizeof *header, data, size, &eagerly);
}

static void send_chunk(struct lane *lane)
{
    struct hf_framing *framing = lane->framing;
    struct iovec vectors[VECTORS];
    size_t count = VECTORS, size = hf_framing_gather(lane->peer, vectors, &count, CHUNK_BYTES);
    size = HF_MIN(size, CHUNK_BYTES);
    struct sent_chunk *chunk = hf_reallocate(NULL, sizeof *chunk + size, 1);
    for (size_t i = 0, at = 0; at < size; at += vectors[i++].iov_len)
        memcpy(chunk->data + at, vectors[i].iov_base, HF_MIN(vectors[i].iov_len, size - at));
    chunk->header = (struct chunk_header){lane->probe.token, framing->sent};
    hf_list_init(&chunk->finished);
    hf_framing_account(framing, lane->peer, size, &chunk->finished);
    chunk->request = send_message(lane, &chunk->header, chunk->data, size);
    hf_list_append(&lane->sending, &chunk->link);
    lane->sending_count++;
    lane->unflushed = true;
    hf_statistics.ucx_bytes_sent += size;
}

static void begin_flush(struct lane *lane)
{
    lane->flush = hf_ucx.ucp_ep_flush_nbx(lane->endpoint, &(ucp_request_param_t){0});
    lane->unflushed = false;
    lane->polls_until_flush = 0;
    mark_busy(lane);
}

/* Starts a flush of the endpoint if one is due, and has the progress thread poll until it is done. The flush is needed
 * because, on a congested path, UCX may still buffer the end of a send that it reports as complete. It costs a round
 * trip, so it is put off while the program's own polls keep that data moving. */
static void update_errand(struct lane *lane)
{
    bool open = lane->carries && !lane->trouble && !lane->closed;
    if (!open)
        lane->polls_until_flush = 0;
    if (lane->polls_until_flush && !lane->sending_count && !lane->flush &&
        (!--lane->polls_until_flush || hf_progress_thread_state == HF_PROGRESS_THREAD_POLLING))
        begin_flush(lane);
    hf_progress_thread_errand(&lane->errand, open && (lane->polls_until_flush || lane->flush));
}

static void push(struct hf_peer *peer)
{
    struct lane *lane = lane_to(peer);
    while (!hf_list_empty(&peer->queue) && !lane->trouble && !lane->closed && lane->sending_count < CHUNKS_IN_FLIGHT) {
        send_chunk(lane);
        finish_chunks(lane);
    }
    if (lane->sending_count) {
        lane->polls_until_flush = POLLS_BEFORE_FLUSH;
        mark_busy(lane);
        update_errand(lane);
    }
}

/* Receives a chunk or a probe. This callback and `on_trouble` run inside UCX's own code, so they only record the event.
 * `serve` acts on it after UCX has returned. */
static ucs_status_t on_chunk(HF_UNUSED void *unused, const void *header_bytes, size_t header_size, void *data,
                             size_t size, const ucp_am_recv_param_t *how)
{
    struct chunk_header header;
    if (header_size != sizeof header || !(how->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA))
        return UCS_OK;
    memcpy(&header, header_bytes, sizeof header);
    struct lane *lane = hf_map_get(&by_token, header.token);
    if (!lane)
        return UCS_OK;
    mark_busy(lane);
    if (header.position == NOWHERE) {
        lane->owes_echo = true;
        return UCS_OK;
    }
    struct received_chunk *chunk = hf_reallocate(NULL, sizeof *chunk, 1);
    *chunk = (struct received_chunk){.position = header.position, .data = data, .size = size};
    struct hf_list *later = &lane->received;
    while (later->previous != &lane->received &&
           HF_CONTAINER(later->previous, struct received_chunk, link)->position > header.position)
        later = later->previous;
    hf_list_append(later, &chunk->link);
    return UCS_INPROGRESS;
}

static void on_trouble(void *owner, HF_UNUSED ucp_ep_h endpoint, ucs_status_t status)
{
    struct lane *lane = owner;
    lane->trouble = status;
    mark_busy(lane);
}

/* Delivers the received chunks in stream order, stopping at the first gap. If the peer has failed, drops them all
 * instead. */
static bool take_chunks(struct lane *lane)
{
    struct hf_framing *framing = lane->framing;
    struct received_chunk *chunk;
    bool any = false;
    while ((chunk = HF_LIST_FIRST(&lane->received, struct received_chunk, link)) &&
           (chunk->position == framing->received || lane->peer->state == HF_PEER_FAILED)) {
        hf_list_remove(&chunk->link);
        if (lane->peer->state != HF_PEER_FAILED)
            hf_framing_deliver(framing, lane->peer, chunk->data, chunk->size);
        hf_ucx.ucp_am_data_release(hf_ucx.worker, chunk->data);
        free(chunk);
        any = true;
    }
    return any;
}

/* Closes the endpoint by force, which completes its pending requests without waiting for the peer. */
static void close_endpoint(struct lane *lane)
{
    static const ucp_request_param_t by_force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = lane->endpoint ? hf_ucx.ucp_ep_close_nbx(lane->endpoint, &by_force) : NULL;
    if (UCS_PTR_IS_PTR(request))
        hf_ucx.ucp_request_free(request);
    lane->endpoint = NULL;
    lane->closed = true;
}

/* Sends the probe that tests whether UCX reaches the peer. It is as long as a full chunk, because UCX sends a long
 * message only if the path back from the peer works too, and a short probe would not test that path. */
static void send_probe(struct lane *lane)
{
    static char filling[CHUNK_BYTES];
    lane->probe_sent = true;
    void *request = send_message(lane, &lane->probe, filling, sizeof filling);
    if (UCS_PTR_IS_PTR(request))
        hf_ucx.ucp_request_free(request);
}

static bool serve(struct lane *lane)
{
    bool flushed = lane->flush && is_over(lane, &lane->flush);
    /* Send the probe only after the endpoint has connected, which is when the first flush ends. UCX 1.13 aborts if the
     * peer dies while a long message waits for the connection. */
    if (!lane->probe_sent && lane->endpoint && !lane->flush && !lane->trouble)
        send_probe(lane);
    bool probed = lane->owes_echo;
    lane->owes_echo = false;
    if (probed)
        hf_peer_post(lane->peer, &(struct hf_frame){.kind = HF_FRAME_UCX_OFFER, .flags = ECHO}, NULL);
    if (!lane->carries && lane->echoed && lane->endpoint && !lane->trouble) {
        lane->carries = true;
        lane->peer->transport = &transport;
        base->hand_over(lane->peer);
        hf_peer_push(lane->peer);
    }
    bool sent = finish_chunks(lane), received = take_chunks(lane);
    if (sent)
        hf_peer_push(lane->peer);
    if (lane->trouble && lane->carries)
        hf_peer_report_broken(lane->peer, hf_ucx.ucs_status_string(lane->trouble));
    update_errand(lane);
    if (lane->errand || lane->flush || lane->sending_count || !hf_list_empty(&lane->received))
        mark_busy(lane);
    return flushed || probed || sent || received;
}

static bool poll_worker(void)
{
    bool happened = hf_ucx.ucp_worker_progress(hf_ucx.worker);
    struct hf_list waiting;
    struct lane *lane;
    hf_list_move(&waiting, &busy);
    while ((lane = HF_LIST_FIRST(&waiting, struct lane, busy))) {
        hf_list_remove(&lane->busy);
        happened |= serve(lane);
    }
    /* If this process is about to sleep, arm the UCX worker, or new messages would not make `wakeup_fd` readable.
     * Arming fails with UCS_ERR_BUSY if the worker still has work. */
    if (!happened && atomic_load_explicit(&hf_state.mailbox->sleep, memory_order_relaxed))
        happened = hf_ucx.ucp_worker_arm(hf_ucx.worker) == UCS_ERR_BUSY;
    return happened;
}

static void offer(struct hf_peer *peer)
{
    struct lane *lane = lane_to(peer);
    if (lane->own_token)
        return;
    hf_fd_limit_add(DESCRIPTORS_PER_LANE);
    lane->own_token = hf_random_id();
    hf_map_put(&by_token, lane->own_token, lane);
    hf_peer_post(
        peer, &(struct hf_frame){.kind = HF_FRAME_UCX_OFFER, .context = lane->own_token, .size = hf_ucx.address_bytes},
        hf_ucx.address);
}

static void begin_offer(struct hf_peer *peer)
{
    peer->intake.owner = hf_allocate(peer->intake.frame.size);
    peer->spare_cursor = hf_cursor_of_bytes(peer->intake.owner, peer->intake.frame.size);
    peer->intake.into = &peer->spare_cursor;
}

static void drop_offer(struct hf_peer *peer)
{
    free(peer->intake.owner);
    peer->intake.owner = NULL;
}

static void accept_offer(struct hf_peer *peer)
{
    struct lane *lane = lane_to(peer);
    const ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                                    .address = peer->intake.owner,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = {on_trouble, lane}};
    if (peer->intake.frame.flags & ECHO) {
        lane->echoed = true;
        mark_busy(lane);
    } else if (!peer->state && !lane->endpoint && !hf_ucx.ucp_ep_create(hf_ucx.worker, &wanted, &lane->endpoint)) {
        lane->probe = (struct chunk_header){peer->intake.frame.context, NOWHERE};
        begin_flush(lane);
    }
    drop_offer(peer);
}

static void drain(struct hf_peer *peer)
{
    struct lane *lane = hf_map_get(&by_proc, peer->proc);
    while (lane && hf_ucx.ucp_worker_progress(hf_ucx.worker))
        continue;
    if (lane)
        take_chunks(lane);
}

static void on_peer_gone(struct hf_peer *peer)
{
    struct lane *lane = hf_map_get(&by_proc, peer->proc);
    if (!lane)
        return;
    /* Receive a finalized peer's last messages before closing the endpoint, which would drop them. Over RDMA, the
     * peer's final flush ensured only that they reached this node, not that this process has read them. */
    while (peer->state == HF_PEER_LEFT && hf_ucx.ucp_worker_progress(hf_ucx.worker))
        continue;
    close_endpoint(lane);
    struct hf_list unsent = HF_LIST_INIT(unsent);
    HF_LIST_EACH (chunk, &lane->sending, struct sent_chunk, link) {
        HF_LIST_EACH (outgoing, &chunk->finished, struct hf_outgoing, link) {
            hf_list_remove(&outgoing->link);
            hf_list_append(&unsent, &outgoing->link);
        }
    }
    hf_framing_finish(&unsent, peer->state == HF_PEER_LEFT ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED);
    mark_busy(lane);
}

static bool check_in_flight(struct hf_peer *peer)
{
    struct lane *lane = lane_to(peer);
    if (lane->closed || lane->trouble || peer->state)
        return false;
    if (lane->unflushed && !lane->flush)
        begin_flush(lane);
    return lane->unflushed || lane->flush;
}

static void flush(struct hf_peer *peer)
{
    struct lane *lane = lane_to(peer);
    if ((!lane->unflushed && !lane->flush) || lane->closed)
        return;
    hf_peer_watch(peer);
    HF_WAIT_UNTIL(lane->closed || !lane->flush, NULL);
    if (lane->unflushed && !lane->closed)
        begin_flush(lane);
    HF_WAIT_UNTIL(lane->closed || (!lane->flush && !lane->sending_count), NULL);
}

int hf_ucx_start(const struct hf_base_network *base_network, const struct hf_network_upgrade **upgrade)
{
    static const struct hf_network_upgrade own = {offer, drain};
    static const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .id = MESSAGE_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG | UCP_AM_FLAG_PERSISTENT_DATA,
        .cb = on_chunk};
    if (hf_settings.network == HF_NETWORK_TCP || (hf_settings.network == HF_NETWORK_AUTO && !hf_has_rdma_device()))
        return MPI_SUCCESS;
    int error = hf_ucx_load();
    if (!error && hf_ucx.ucp_worker_set_am_recv_handler(hf_ucx.worker, &handler))
        error = hf_fail(MPI_ERR_OTHER, "UCX refuses active messages");
    if (error && hf_settings.network == HF_NETWORK_AUTO) {
        hf_error_forget();
        return MPI_SUCCESS;
    }
    HF_TRY(error);
    HF_TRY(base_network->wake_on(hf_ucx.wakeup_fd));
    base = base_network;
    transport =
        (struct hf_transport){.push = push, .drain = base->drain, .flush = flush, .check_in_flight = check_in_flight};
    *upgrade = &own;
    hf_frame_handlers[HF_FRAME_UCX_OFFER] = (struct hf_frame_handler){begin_offer, accept_offer, drop_offer, NULL};
    hf_peers_listen(on_peer_gone);
    hf_progress_add(&(struct hf_poller){.poll = poll_worker});
    hf_progress_thread_watch(hf_ucx.wakeup_fd);
    return MPI_SUCCESS;
}
