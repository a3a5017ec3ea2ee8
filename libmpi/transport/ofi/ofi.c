#include "libmpi/transport/ofi/ofi.h"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "libmpi/base/statistics.h"
#include "proto/base/list.h"

enum {
    RECEIVES = 64,
    FEWEST_PEERS = 16,
    COMPLETIONS = 16,
    NAME_BYTES = 32,
    LONGEST_ADDRESS = 256,
    EAGER_BYTES = 16000
};

#define FUNCTIONS(X) X(fi_version) X(fi_getinfo) X(fi_dupinfo) X(fi_freeinfo) X(fi_fabric) X(fi_strerror)

static struct {
#define POINTER(name) __typeof__(name) *(name);
    FUNCTIONS(POINTER)
} ofi;

struct receive {
    struct fi_context2 context;
    struct hf_list unposted;
    char bytes[HF_LONGEST_FABRIC_MESSAGE];
};

_Static_assert(sizeof(struct fi_context2) <= sizeof((struct hf_work){0}.scratch), "a work request is a context");

/* An address is of use only to the same provider. */
static struct address {
    char provider[NAME_BYTES];
    char name[LONGEST_ADDRESS];
} own_address;

struct key {
    uint64_t value;
    uint64_t origin; /* what to take off an address, for a provider that counts from the start of the memory */
};

struct registration {
    struct fid_mr *handle;
    struct key key;
};

static void *library;
static struct fi_info *infos, *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *queue;
static struct fid_ep *endpoint;
static struct receive *receives; /* never freed, since a stop may come while one is being delivered */
static struct hf_list unposted = HF_LIST_INIT(unposted);
static unsigned stops;
static bool can_wait;

static int load(void)
{
    library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    bool complete = library;
#define FIND(name) complete = complete && (*(void **)&ofi.name = dlsym(library, #name));
    FUNCTIONS(FIND)
    return complete ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "libfabric cannot be loaded: %s", dlerror());
}

static bool is_named(const struct fi_info *candidate, const char *name)
{
    const char *provider = candidate->fabric_attr->prov_name;
    return !strncmp(provider, name, strlen(name)) && strchr(";", provider[strlen(name)]);
}

/* Whether it runs under rxm, which the same provider by itself beats. */
static bool is_layered(const struct fi_info *candidate)
{
    return strchr(candidate->fabric_attr->prov_name, ';');
}

static bool will_do(const struct fi_info *candidate, bool needs_card, const char *interface)
{
    static const char *const without_card[] = {"tcp", "net", "sockets", "udp", "shm", "sm2", "lnx"};
    bool has_card = true;
    for (size_t i = 0; i < HF_COUNT_OF(without_card); i++)
        has_card &= !is_named(candidate, without_card[i]);
    if (!has_card && *interface && strcmp(candidate->domain_attr->name, interface) != 0)
        return false;
    return getenv("FI_PROVIDER") || (needs_card ? has_card : is_named(candidate, "tcp"));
}

static int choose(bool needs_card)
{
    struct fi_info *hints = ofi.fi_dupinfo(NULL);
    if (!hints)
        return hf_out_of_memory(sizeof *hints);
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    /* From 1.18 on, tcp runs without rxm. Later versions have longer structures. */
    int error = ofi.fi_getinfo(HF_MIN(ofi.fi_version(), (uint32_t)FI_VERSION(1, 18)), NULL, NULL, 0, hints, &infos);
    ofi.fi_freeinfo(hints);
    char *interface = hf_listening_interface("");
    info = NULL;
    for (struct fi_info *each = error ? NULL : infos; each; each = each->next)
        if (will_do(each, needs_card, interface) &&
            (!info || (is_layered(info) && !is_layered(each) && is_named(info, each->fabric_attr->prov_name))))
            info = each;
    free(interface);
    if (!info)
        return hf_fail(MPI_ERR_OTHER, "libfabric has no provider for %s", needs_card ? "the RDMA devices" : "TCP");
    if ((error = ofi.fi_fabric(info->fabric_attr, &fabric, NULL)) || (error = fi_domain(fabric, info, &domain, NULL)))
        return hf_fail(MPI_ERR_OTHER, "libfabric does not start: %s", ofi.fi_strerror(-error));
    return MPI_SUCCESS;
}

static int open_queue(int *wakeup_fd)
{
    struct fi_cq_attr wanted = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    can_wait = !fi_cq_open(domain, &wanted, &queue, NULL);
    wanted.wait_obj = FI_WAIT_NONE;
    *wakeup_fd = -1;
    return can_wait ? fi_control(&queue->fid, FI_GETWAIT, wakeup_fd) : fi_cq_open(domain, &wanted, &queue, NULL);
}

static void post_receives(void)
{
    struct receive *receive;
    while ((receive = HF_LIST_FIRST(&unposted, struct receive, unposted)) &&
           !fi_recv(endpoint, receive->bytes, sizeof receive->bytes, NULL, FI_ADDR_UNSPEC, receive))
        hf_list_remove(&receive->unposted);
}

static int open_port(bool needs_card, struct hf_port *port)
{
    if (!domain) {
        HF_TRY(load());
        HF_TRY(choose(needs_card));
    }
    size_t name_bytes = sizeof own_address.name;
    int error;
    if ((error = fi_av_open(domain, &(struct fi_av_attr){.type = info->domain_attr->av_type}, &addresses, NULL)) ||
        (error = open_queue(&port->wakeup_fd)) || (error = fi_endpoint(domain, info, &endpoint, NULL)) ||
        (error = fi_ep_bind(endpoint, &addresses->fid, 0)) ||
        (error = fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV)) || (error = fi_enable(endpoint)) ||
        (error = fi_getname(&endpoint->fid, own_address.name, &name_bytes)))
        return hf_fail(MPI_ERR_OTHER, "libfabric does not start: %s", ofi.fi_strerror(-error));
    snprintf(own_address.provider, sizeof own_address.provider, "%s", info->fabric_attr->prov_name);
    port->address = &own_address;
    port->address_bytes = NAME_BYTES + name_bytes;
    port->has_rdma = true;
    /* Longer messages would take rxm's own rendezvous, which crashes if the endpoint is closed in the middle. */
    port->message_bytes = needs_card || is_layered(info) ? EAGER_BYTES : HF_LONGEST_FABRIC_MESSAGE;
    snprintf(port->description, sizeof port->description, "libfabric's %s on %.16s", own_address.provider,
             info->domain_attr->name);
    receives = receives ? receives : hf_reallocate(NULL, RECEIVES, sizeof *receives);
    hf_list_init(&unposted);
    for (struct receive *receive = receives; receive < receives + RECEIVES; receive++)
        hf_list_append(&unposted, &receive->unposted);
    post_receives();
    return MPI_SUCCESS;
}

static int start(bool needs_card, struct hf_port *port)
{
    char peers[16];
    snprintf(peers, sizeof peers, "%u", HF_MAX(hf_state.welcome->universe_size, FEWEST_PEERS));
    struct hf_default defaults[] = {
        /* rxm sizes its queue by this. Its own 256 is too few for a large job, and too many for a small card. */
        {.name = "FI_UNIVERSE_SIZE", .value = peers},
        /* Without a shared receive queue, rxm crashes on a credit that arrives while its connection closes. */
        {.name = "FI_OFI_RXM_USE_SRX", .value = "1"},
        /* Its providers must not install signal handlers, hook the program's memory calls or bind its threads. */
        {.name = "IPATH_NO_BACKTRACE", .value = "1"},
        {.name = "HFI_NO_BACKTRACE", .value = "1"},
        {.name = "HFI_NO_CPUAFFINITY", .value = "1"},
        {.name = "FI_MR_CACHE_MONITOR", .value = "disabled"},
        {.name = "FI_MR_CACHE_MAX_COUNT", .value = "0"},
    };
    hf_defaults_apply(defaults, HF_COUNT_OF(defaults), true);
    int error = open_port(needs_card, port);
    hf_defaults_apply(defaults, HF_COUNT_OF(defaults), false);
    return error;
}

#define CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0, (object) = NULL)

static void stop(bool wholly)
{
    stops++;
    CLOSE(endpoint);
    CLOSE(queue);
    CLOSE(addresses);
    if (!wholly)
        return;
    CLOSE(domain);
    CLOSE(fabric);
    if (infos)
        ofi.fi_freeinfo(infos);
    infos = NULL;
    /* It remembers the node's interfaces, and a restored process may be on another node. */
    if (library)
        dlclose(library);
    library = NULL;
}

static void complete(void *context, size_t size, const char *problem)
{
    struct receive *receive = context;
    unsigned stops_before = stops;
    if ((uintptr_t)receive - (uintptr_t)receives >= RECEIVES * sizeof *receives) {
        struct hf_work *work = context;
        if (work)
            work->done(work, problem);
        return;
    }
    if (!problem)
        hf_fabric_deliver(receive->bytes, size);
    if (stops == stops_before)
        hf_list_append(&unposted, &receive->unposted);
}

static bool poll_queue(void)
{
    struct fi_cq_msg_entry entries[COMPLETIONS];
    struct fi_cq_err_entry failed = {0};
    unsigned stops_before = stops;
    post_receives();
    ssize_t count = fi_cq_read(queue, entries, COMPLETIONS);
    for (ssize_t i = 0; i < count && stops == stops_before; i++)
        complete(entries[i].op_context, entries[i].len, NULL);
    if (count != -FI_EAVAIL || fi_cq_readerr(queue, &failed, 0) != 1)
        return count > 0;
    complete(failed.op_context, 0, ofi.fi_strerror(failed.err));
    return true;
}

static bool may_sleep(void)
{
    post_receives();
    return !can_wait || fi_trywait(fabric, (struct fid *[]){&queue->fid}, 1) != -FI_EAGAIN;
}

static void *connect_to(const void *address, size_t size, HF_UNUSED void *owner, const char **problem)
{
    struct address peer = {0};
    fi_addr_t index;
    memcpy(&peer, address, HF_MIN(size, sizeof peer));
    if (memcmp(peer.provider, own_address.provider, NAME_BYTES) != 0)
        *problem = "that rank has another provider";
    else if (fi_av_insert(addresses, peer.name, 1, &index, 0, NULL) != 1)
        *problem = "its address is refused";
    return *problem ? NULL : hf_duplicate(&index, sizeof index);
}

/* The address stays in the table, since it must not be removed while a send to it is pending. */
static void disconnect(void *peer)
{
    free(peer);
}

static enum hf_posting posting_of(ssize_t result, enum hf_posting success)
{
    return !result ? success : result == -FI_EAGAIN ? HF_TRY_LATER : HF_REFUSED;
}

static enum hf_posting send_message(void *peer, const void *message, size_t size, struct hf_work *work)
{
    if (size <= info->tx_attr->inject_size)
        return posting_of(fi_inject(endpoint, message, size, *(fi_addr_t *)peer), HF_FINISHED);
    return posting_of(fi_send(endpoint, message, size, NULL, *(fi_addr_t *)peer, work), HF_POSTED);
}

static enum hf_posting start_access(const struct hf_access *access, struct hf_work *work)
{
    const struct key *key = access->key;
    const struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){access->local, access->size},
        .desc = &(void *){NULL},
        .iov_count = 1,
        .addr = *(fi_addr_t *)access->endpoint,
        .rma_iov = &(struct fi_rma_iov){access->address - key->origin, access->size, key->value},
        .rma_iov_count = 1,
        .context = work};
    return posting_of(access->is_put ? fi_writemsg(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                                     : fi_readmsg(endpoint, &message, FI_COMPLETION),
                      HF_POSTED);
}

static void deregister(void *data)
{
    struct registration *registration = data;
    CLOSE(registration->handle);
    free(registration);
}

static void *register_memory(void *base, size_t size, HF_UNUSED bool is_on_gpu, const void **key, size_t *key_bytes)
{
    struct registration *made = hf_allocate(sizeof *made);
    int mode = info->domain_attr->mr_mode;
    /* Where this process chooses the key, a random one is hard to guess. */
    uint64_t wanted =
        hf_random_id() >> 8 * (sizeof wanted - HF_MIN(info->domain_attr->mr_key_size, sizeof wanted)) % 64;
    if (fi_mr_reg(domain, base, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, wanted, 0, &made->handle, NULL) ||
        (mode & FI_MR_ENDPOINT && (fi_mr_bind(made->handle, &endpoint->fid, 0) || fi_mr_enable(made->handle)))) {
        deregister(made);
        return NULL;
    }
    made->key = (struct key){fi_mr_key(made->handle), mode & FI_MR_VIRT_ADDR ? 0 : (uintptr_t)base};
    *key = &made->key;
    *key_bytes = sizeof made->key;
    return made;
}

static void *open_key(HF_UNUSED void *peer, const void *key)
{
    return hf_duplicate(key, sizeof(struct key));
}

const struct hf_provider hf_ofi_provider = {.network = HF_NETWORK_OFI,
                                            .name = "libfabric",
                                            .bytes_sent = &hf_statistics.ofi_bytes_sent,
                                            .start = start,
                                            .stop = stop,
                                            .poll = poll_queue,
                                            .may_sleep = may_sleep,
                                            .connect = connect_to,
                                            .disconnect = disconnect,
                                            .send = send_message,
                                            .register_memory = register_memory,
                                            .deregister = deregister,
                                            .open_key = open_key,
                                            .close_key = free,
                                            .access = start_access};
