#include "libmpi/transport/selector/selector.h"

#include "libmpi/client/proc_map.h"
#include "libmpi/transport/self.h"
#include "libmpi/transport/shm/shm.h"
#include "libmpi/transport/tcp/tcp.h"
#include "libmpi/transport/ucx/ucx.h"

static void attach(struct hf_peer *peer)
{
    int mailbox = hf_mailbox_of(peer->proc);
    if (peer->proc == hf_state.proc)
        peer->transport = &hf_self_transport;
    else if (mailbox >= 0)
        hf_shm_attach(peer, (uint32_t)mailbox);
    else
        hf_tcp_attach(peer);
}

int hf_transports_start(uint16_t *port)
{
    const struct hf_network_upgrade *upgrade = NULL;
    hf_peers_start(attach);
    hf_shm_start();
    *port = 0;
    if (!*hf_state.welcome->listen_address)
        return MPI_SUCCESS;
    HF_TRY(hf_tcp_start(port));
    /* UCX keeps state in the kernel and the network card, which a snapshot cannot save. */
    if (!hf_state.is_renumbered)
        HF_TRY(hf_ucx_start(&hf_tcp_network, &upgrade));
    hf_tcp_upgrade_to(upgrade);
    return MPI_SUCCESS;
}
