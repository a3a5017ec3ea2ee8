#include "libmpi/transport/selector/selector.h"

#include "libmpi/client/proc_map.h"
#include "libmpi/transport/self.h"
#include "libmpi/transport/shm/shm.h"
#include "libmpi/transport/tcp/tcp.h"
#include "libmpi/transport/ucx/ucx.h"
#include "proto/wire/connected.h"

static void attach(struct hf_peer *peer)
{
    /* Only the processes of one job share memory. */
    const Hf__ProcRange *range = hf_is_foreign(peer->proc) ? NULL : hf_proc_range_of(peer->proc);
    if (peer->proc == hf_state.proc)
        peer->transport = &hf_self_transport;
    else if (range && range->node == hf_state.node)
        hf_shm_attach(peer, range->first_mailbox + peer->proc - range->first_proc);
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
    HF_TRY(hf_ucx_start(&hf_tcp_network, &upgrade));
    hf_tcp_upgrade_to(upgrade);
    return MPI_SUCCESS;
}
