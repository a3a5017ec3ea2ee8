#include "libmpi/transport/shm/shm.h"

#include <stdlib.h>

#include "libmpi/progress/progress.h"
#include "libmpi/transport/shm/link.h"

static void close_link(struct hf_shm_link *link)
{
    hf_shm_close_in(link);
    hf_shm_close_out(link);
}

static void drain(struct hf_peer *peer, HF_UNUSED bool node_lost)
{
    close_link(peer->link);
    hf_peer_drained(peer);
}

/* Positions wrap around at 32 bits, and so must their sum. */
static uint64_t balance(const struct hf_peer *peer)
{
    const struct hf_shm_link *link = peer->link;
    return (uint64_t)(link->earlier_balance + link->out.position - link->in.position) << 32;
}

static void forget(struct hf_peer *peer)
{
    free(peer->link);
}

const struct hf_transport hf_shm_by_ring = {.try_send = hf_shm_try_send,
                                            .push = hf_shm_push,
                                            .listen = hf_shm_listen,
                                            .drain = drain,
                                            .balance = balance,
                                            .forget = forget};
const struct hf_transport hf_shm_by_slot = {
    .push = hf_shm_push, .listen = hf_shm_listen, .drain = drain, .balance = balance, .forget = forget};

static void on_peer_gone(struct hf_peer *peer)
{
    if (peer->state == HF_PEER_LEFT && peer->transport->drain == drain)
        close_link(peer->link);
}

void hf_shm_attach(struct hf_peer *peer, uint32_t mailbox)
{
    struct hf_shm_link *link = hf_allocate(sizeof *link);
    link->peer = peer;
    link->mailbox = mailbox;
    link->out_slot = -1;
    hf_list_init(&link->blocked);
    peer->transport = &hf_shm_by_ring;
    peer->link = link;
    /* If the peer is in another MPI_COMM_WORLD, ask the daemon to report when it finalizes, so that the rings to and
     * from it can be freed. Otherwise each spawn would leak rings. */
    if (peer->proc - hf_state.welcome->world_first >= hf_state.welcome->world_size)
        hf_peer_watch(peer);
}

void hf_shm_start(void)
{
    hf_shm_forget_in();
    hf_shm_forget_out();
    hf_peers_listen(on_peer_gone);
    hf_progress_add(&(struct hf_poller){.poll = hf_shm_poll, .before_sleep = hf_shm_ask_for_room});
}
