#include "libmpi/transport/ucx/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "proto/wire/socket.h"

struct hf_ucx hf_ucx;

bool hf_has_rdma_device(void)
{
    glob_t found;
    bool any = !glob("/dev/infiniband/uverbs*", GLOB_NOSORT, NULL, &found);
    globfree(&found);
    return any;
}

/* Returns the name of the network interface on which this process listens for TCP, or "all" if no interface has the
 * listening address. The caller frees the name. */
static char *listening_interface(void)
{
    struct ifaddrs *all = NULL;
    const char *name = "all";
    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        char text[INET6_ADDRSTRLEN] = "";
        if (each->ifa_addr && (each->ifa_addr->sa_family == AF_INET || each->ifa_addr->sa_family == AF_INET6))
            hf_address_format((const union hf_address *)each->ifa_addr, text);
        if (!strcmp(text, hf_state.welcome->listen_address))
            name = each->ifa_name;
    }
    char *copy = hf_format("%s", name);
    freeifaddrs(all);
    return copy;
}

static int find_functions(void)
{
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
    bool complete = library;
#define FIND(name) complete = complete && (*(void **)&hf_ucx.name = dlsym(library, #name));
    HF_UCX_FUNCTIONS(FIND)
    return complete ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "cannot load UCX: %s", dlerror());
}

static int make_worker(void)
{
    ucp_context_h context;
    const ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    const ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                            .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status;
    if ((status = hf_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, NULL, &context)) ||
        (status = hf_ucx.ucp_worker_create(context, &serialized, &hf_ucx.worker)) ||
        (status = hf_ucx.ucp_worker_get_address(hf_ucx.worker, &hf_ucx.address, &hf_ucx.address_bytes)) ||
        (status = hf_ucx.ucp_worker_get_efd(hf_ucx.worker, &hf_ucx.wakeup_fd)))
        return hf_fail(MPI_ERR_OTHER, "cannot start UCX: %s", hf_ucx.ucs_status_string(status));
    return MPI_SUCCESS;
}

int hf_ucx_load(void)
{
    char *devices = hf_has_rdma_device() ? hf_format("all") : listening_interface();
    /* Defaults for UCX's settings. They go in the environment, since UCX reads some of them while it is being loaded. A
     * variable that the user has set is left alone. */
    struct {
        const char *name, *value;
        bool added;
    } defaults[] = {
        /* UCX must not install signal handlers or hook the program's memory calls. */
        {.name = "UCX_ERROR_SIGNALS", .value = ""},
        {.name = "UCX_DEBUG_SIGNO", .value = "0"},
        {.name = "UCX_MEM_EVENTS", .value = "n"},
        /* Turn zero-copy off. Without its memory hooks, UCX cannot cache memory registrations, and copying is cheaper
         * than registering a buffer for each send. */
        {.name = "UCX_ZCOPY_THRESH", .value = "inf"},
        /* Only the daemons decide who is dead, so UCX must not time a peer out. */
        {.name = "UCX_KEEPALIVE_INTERVAL", .value = "inf"},
        {.name = "UCX_TCP_KEEPIDLE", .value = "inf"},
        {.name = "UCX_LOG_LEVEL", .value = "fatal"},
        /* Connect without blocking, or an address that does not answer would hold up every call for minutes. */
        {.name = "UCX_TCP_CONN_NB", .value = "y"},
        {.name = "UCX_TLS", .value = "^sm"},
        {.name = "UCX_VFS_ENABLE", .value = "n"},
        {.name = "UCX_NET_DEVICES", .value = devices},
    };
    for (size_t i = 0; i < HF_COUNT_OF(defaults); i++)
        defaults[i].added = !getenv(defaults[i].name) && !setenv(defaults[i].name, defaults[i].value, 0);
    int error = find_functions();
    error = error ? error : make_worker();
    for (size_t i = 0; i < HF_COUNT_OF(defaults); i++)
        if (defaults[i].added)
            unsetenv(defaults[i].name);
    free(devices);
    return error;
}
