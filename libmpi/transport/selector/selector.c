#include "libmpi/transport/selector/selector.h"

#include <glob.h>
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/client/peers.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/transport/fabric/fabric.h"
#include "libmpi/transport/ofi/ofi.h"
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

static bool exists(const char *pattern)
{
    glob_t found;
    bool any = !glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &found);
    globfree(&found);
    return any;
}

/* Starts the fabric that suits the node's cards, or else the other one. If neither starts, the error is the first's. */
static int start_either(const char **description)
{
    bool needs_ofi = exists("{/dev/cxi*,/sys/bus/pci/drivers/{efa,hfi1}/0*}");
    if (!hf_fabric_start(needs_ofi ? &hf_ofi_provider : &hf_ucx_provider, true, description))
        return MPI_SUCCESS;
    char *cause = hf_format("on %s %s", hf_state.welcome->node_name, hf_error_detail());
    int error = hf_fabric_start(needs_ofi ? &hf_ucx_provider : &hf_ofi_provider, true, description);
    hf_error_forget();
    if (error)
        hf_network_fall_back(cause);
    free(cause);
    return MPI_SUCCESS;
}

static int start_fabric(const char **description)
{
    bool has_card = hf_settings.rdma == HF_RDMA_YES || exists("/dev/{infiniband/uverbs*,cxi*}");
    hf_fabric_prepare(&hf_tcp_network);
    if (hf_settings.network == HF_NETWORK_TCP)
        return MPI_SUCCESS;
    if (hf_settings.network == HF_NETWORK_AUTO)
        return has_card && !hf_state.welcome->encrypts ? start_either(description) : MPI_SUCCESS;
    if (hf_state.welcome->encrypts)
        return hf_fail(MPI_ERR_OTHER, "--encrypt works over TCP only, but HOLDFAST_NETWORK is %s",
                       hf_network_names[hf_settings.network]);
    return hf_fabric_start(hf_settings.network == HF_NETWORK_UCX ? &hf_ucx_provider : &hf_ofi_provider, has_card,
                           description);
}

static bool has_tcp;

static int listen_for_other_jobs(void)
{
    uint16_t port = 0;
    if (has_tcp)
        return MPI_SUCCESS;
    HF_TRY(hf_tcp_start(&port));
    has_tcp = true;
    hf_daemon_report_port(port);
    return MPI_SUCCESS;
}

int hf_transports_start(uint16_t *port)
{
    const char *fabric = NULL;
    hf_peers_start(attach);
    hf_shm_start();
    *port = 0;
    hf_connected_listen_with(listen_for_other_jobs);
    /* A process that is restored from a snapshot goes on with what it had. */
    if (!*hf_state.welcome->listen_address)
        return has_tcp ? hf_tcp_start(port) : MPI_SUCCESS;
    HF_TRY(hf_tcp_start(port));
    has_tcp = true;
    HF_TRY(start_fabric(&fabric));
    hf_tcp_upgrade_to(fabric ? &hf_fabric_upgrade : NULL);
    if (!hf_state.mailbox_index)
        hf_daemon_note_network(fabric ? fabric : hf_state.welcome->encrypts ? "TCP, encrypted" : "TCP", false);
    return MPI_SUCCESS;
}
