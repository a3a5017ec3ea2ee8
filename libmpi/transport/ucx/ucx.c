#include "libmpi/transport/ucx/ucx.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "libmpi/base/error.h"
#include "libmpi/base/statistics.h"
#include "proto/base/list.h"

enum {
    MESSAGE_ID = 0,
    /* UCX puts a longer message together again in a buffer of its own, which costs a copy. */
    CARD_MESSAGE_BYTES = 8000,
    CLOSE_LIMIT_MS = 1000,
};

/* clang-format off */
#define FUNCTIONS(X) \
    X(ucp_init_version) X(ucp_cleanup) X(ucp_context_query) X(ucp_worker_create) X(ucp_worker_destroy) \
    X(ucp_worker_get_address) X(ucp_worker_release_address) X(ucp_worker_get_efd) X(ucp_worker_arm) \
    X(ucp_worker_progress) X(ucp_worker_set_am_recv_handler) X(ucp_ep_create) X(ucp_ep_flush_nbx) X(ucp_ep_close_nbx) \
    X(ucp_am_send_nbx) X(ucp_mem_map) X(ucp_mem_unmap) X(ucp_rkey_pack) X(ucp_rkey_buffer_release) \
    X(ucp_ep_rkey_unpack) X(ucp_rkey_destroy) X(ucp_put_nbx) X(ucp_get_nbx) X(ucp_request_free) X(ucs_status_string) \
    X(ucp_get_version_string)
/* clang-format on */

static struct {
#define POINTER(name) __typeof__(name) *(name);
    FUNCTIONS(POINTER)
} ucx;

struct endpoint {
    ucp_ep_h handle;
    void *owner;
    bool is_connected;
    /* UCX completes a put when its buffer is free. One flush then confirms all the puts since the last. */
    struct hf_work *unflushed, *flushing;
    struct hf_list link, due;
};

/* What a put keeps in its `scratch`. */
enum { NEXT_PUT };

struct registration {
    ucp_mem_h handle;
    void *key;
};

struct arrival {
    struct hf_list link;
    size_t size;
    char bytes[];
};

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_address_t *own_address;
static struct hf_list endpoints = HF_LIST_INIT(endpoints), flushes_due = HF_LIST_INIT(flushes_due);
static struct hf_list arrivals = HF_LIST_INIT(arrivals);
static unsigned closing_count;

static const char *problem_of(ucs_status_t status)
{
    return status ? ucx.ucs_status_string(status) : NULL;
}

static ucs_status_t on_message(HF_UNUSED void *unused, HF_UNUSED const void *header, HF_UNUSED size_t header_size,
                               void *data, size_t size, const ucp_am_recv_param_t *how)
{
    if (how->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV || hf_fabric_deliver_quietly(data, size))
        return UCS_OK;
    struct arrival *arrival = hf_reallocate(NULL, sizeof *arrival + size, 1);
    memcpy(arrival->bytes, data, arrival->size = size);
    hf_list_append(&arrivals, &arrival->link);
    return UCS_OK;
}

static int load(void)
{
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
    bool complete = library;
#define FIND(name) complete = complete && (*(void **)&ucx.name = dlsym(library, #name));
    FUNCTIONS(FIND)
    return complete ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "UCX cannot be loaded: %s", dlerror());
}

static int make_context(void)
{
    static const ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP};
    HF_TRY(load());
    ucs_status_t status = ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, NULL, &context);
    return status ? hf_fail(MPI_ERR_OTHER, "UCX does not start: %s", problem_of(status)) : MPI_SUCCESS;
}

static int make_worker(bool needs_card, struct hf_port *port)
{
    static const ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    static const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .id = MESSAGE_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message};
    ucs_status_t status;
    if (!context)
        HF_TRY(make_context());
    if ((status = ucx.ucp_worker_create(context, &serialized, &worker)) ||
        (status = ucx.ucp_worker_get_address(worker, &own_address, &port->address_bytes)) ||
        (status = ucx.ucp_worker_get_efd(worker, &port->wakeup_fd)) ||
        (status = ucx.ucp_worker_set_am_recv_handler(worker, &handler)))
        return hf_fail(MPI_ERR_OTHER, "UCX does not start: %s", problem_of(status));
    /* Over its tcp transport UCX emulates puts and gets, and aborts the target if the origin goes away in one. */
    const char *chosen = getenv("UCX_TLS");
    port->has_rdma = needs_card && chosen && (*chosen == '^') == !!strstr(chosen, "tcp");
    port->address = own_address;
    port->message_bytes = needs_card ? CARD_MESSAGE_BYTES : HF_LONGEST_FABRIC_MESSAGE;
    snprintf(port->description, sizeof port->description, "UCX %s%s", ucx.ucp_get_version_string(),
             needs_card ? " on RDMA devices" : "");
    return MPI_SUCCESS;
}

static int start(bool needs_card, struct hf_port *port)
{
    char *devices = needs_card ? hf_format("all") : hf_listening_interface("all");
    /* They go in the environment, since UCX reads some while it is being loaded and some for each worker. */
    struct hf_default defaults[] = {
        /* UCX must not install signal handlers or hook the program's memory calls. */
        {.name = "UCX_ERROR_SIGNALS", .value = ""},
        {.name = "UCX_DEBUG_SIGNO", .value = "0"},
        {.name = "UCX_MEM_EVENTS", .value = "n"},
        /* Only the daemons decide who is dead, so UCX must not time a peer out. */
        {.name = "UCX_KEEPALIVE_INTERVAL", .value = "inf"},
        {.name = "UCX_TCP_KEEPIDLE", .value = "inf"},
        {.name = "UCX_LOG_LEVEL", .value = "fatal"},
        /* Connect without blocking, or an address that does not answer would hold up every call for minutes. */
        {.name = "UCX_TCP_CONN_NB", .value = "y"},
        /* Some releases cut a longer message into pieces of 8 KiB, at a quarter of the speed. */
        {.name = "UCX_TCP_TX_SEG_SIZE", .value = "64k"},
        {.name = "UCX_TLS", .value = needs_card ? "^sm,tcp" : "^sm"},
        {.name = "UCX_VFS_ENABLE", .value = "n"},
        {.name = "UCX_NET_DEVICES", .value = devices},
    };
    hf_defaults_apply(defaults, HF_COUNT_OF(defaults), true);
    int error = make_worker(needs_card, port);
    hf_defaults_apply(defaults, HF_COUNT_OF(defaults), false);
    free(devices);
    return error;
}

static void stop(bool wholly)
{
    for (uint64_t until_ms = hf_now_ms() + CLOSE_LIMIT_MS; closing_count && hf_now_ms() < until_ms;)
        ucx.ucp_worker_progress(worker);
    if (own_address)
        ucx.ucp_worker_release_address(worker, own_address);
    if (worker)
        ucx.ucp_worker_destroy(worker);
    if (wholly && context)
        ucx.ucp_cleanup(context);
    context = wholly ? NULL : context;
    worker = NULL;
    own_address = NULL;
    closing_count = 0;
    HF_LIST_EACH (endpoint, &endpoints, struct endpoint, link)
        free(endpoint);
    HF_LIST_EACH (arrival, &arrivals, struct arrival, link)
        free(arrival);
    hf_list_init(&endpoints);
    hf_list_init(&arrivals);
}

static void on_trouble(void *data, HF_UNUSED ucp_ep_h handle, ucs_status_t status)
{
    const struct endpoint *endpoint = data;
    if (endpoint->owner)
        hf_fabric_note_trouble(endpoint->owner, problem_of(status));
}

static void on_flushed(void *request, ucs_status_t status, void *data)
{
    struct endpoint *endpoint = data;
    if (request)
        ucx.ucp_request_free(request);
    if (status)
        on_trouble(endpoint, NULL, status);
    endpoint->is_connected = !status && endpoint->owner;
    for (struct hf_work *put; endpoint->owner && (put = endpoint->flushing);) {
        endpoint->flushing = put->scratch[NEXT_PUT];
        put->done(put, problem_of(status));
    }
    if (endpoint->owner && endpoint->unflushed)
        hf_list_append(&flushes_due, &endpoint->due);
}

static ucp_request_param_t with_callback(ucp_send_nbx_callback_t callback, void *data)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = callback,
                                 .user_data = data};
}

static void flush(struct endpoint *endpoint)
{
    ucp_request_param_t how = with_callback(on_flushed, endpoint);
    hf_list_remove(&endpoint->due);
    endpoint->flushing = endpoint->unflushed;
    endpoint->unflushed = NULL;
    void *request = ucx.ucp_ep_flush_nbx(endpoint->handle, &how);
    if (!UCS_PTR_IS_PTR(request))
        on_flushed(NULL, UCS_PTR_STATUS(request), endpoint);
}

static bool poll_worker(void)
{
    bool happened = !hf_list_empty(&flushes_due);
    while (!hf_list_empty(&flushes_due))
        flush(HF_CONTAINER(flushes_due.next, struct endpoint, due));
    happened |= ucx.ucp_worker_progress(worker);
    for (struct arrival *arrival; (arrival = HF_LIST_FIRST(&arrivals, struct arrival, link));) {
        hf_list_remove(&arrival->link);
        hf_fabric_deliver(arrival->bytes, arrival->size);
        free(arrival);
        happened = true;
    }
    return happened;
}

static bool may_sleep(void)
{
    return hf_list_empty(&flushes_due) && hf_list_empty(&arrivals) && ucx.ucp_worker_arm(worker) != UCS_ERR_BUSY;
}

static void *connect_to(const void *address, HF_UNUSED size_t size, void *owner, const char **problem)
{
    struct endpoint *endpoint = hf_allocate(sizeof *endpoint);
    const ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                                    .address = address,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = {on_trouble, endpoint}};
    if ((*problem = problem_of(ucx.ucp_ep_create(worker, &wanted, &endpoint->handle)))) {
        free(endpoint);
        return NULL;
    }
    endpoint->owner = owner;
    hf_list_append(&endpoints, &endpoint->link);
    hf_list_init(&endpoint->due);
    hf_list_append(&flushes_due, &endpoint->due);
    return endpoint;
}

static void on_closed(void *request, HF_UNUSED ucs_status_t status, HF_UNUSED void *unused)
{
    ucx.ucp_request_free(request);
    closing_count--;
}

/* The struct stays until the worker goes, since UCX may still call back with it. */
static void disconnect(void *data)
{
    struct endpoint *endpoint = data;
    ucp_request_param_t how = with_callback(on_closed, NULL);
    how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    how.flags = UCP_EP_CLOSE_FLAG_FORCE;
    endpoint->owner = NULL;
    hf_list_remove(&endpoint->due);
    closing_count += UCS_PTR_IS_PTR(ucx.ucp_ep_close_nbx(endpoint->handle, &how));
}

static void on_done(void *request, ucs_status_t status, void *data)
{
    struct hf_work *work = data;
    ucx.ucp_request_free(request);
    work->done(work, problem_of(status));
}

static enum hf_posting posting_of(const void *request)
{
    return UCS_PTR_IS_PTR(request) ? HF_POSTED : request ? HF_REFUSED : HF_FINISHED;
}

static enum hf_posting send_message(void *data, const void *message, size_t size, struct hf_work *work)
{
    struct endpoint *endpoint = data;
    /* UCX 1.13 aborts if the peer dies while a long message waits for the connection. */
    if (!endpoint->is_connected)
        return HF_TRY_LATER;
    ucp_request_param_t how = with_callback(on_done, work);
    how.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    how.flags = UCP_AM_SEND_FLAG_EAGER;
    return posting_of(ucx.ucp_am_send_nbx(endpoint->handle, MESSAGE_ID, NULL, 0, message, size, &how));
}

static void on_put_left(void *request, ucs_status_t status, void *endpoint)
{
    ucx.ucp_request_free(request);
    if (status) {
        on_trouble(endpoint, NULL, status);
        ((struct endpoint *)endpoint)->owner = NULL; /* so that no flush confirms the put */
    }
}

static enum hf_posting start_access(const struct hf_access *access, struct hf_work *work)
{
    struct endpoint *endpoint = access->endpoint;
    ucp_request_param_t how = access->is_put ? with_callback(on_put_left, endpoint) : with_callback(on_done, work);
    how.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    how.memory_type = access->is_on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
    if (!access->is_put)
        return posting_of(
            ucx.ucp_get_nbx(endpoint->handle, access->local, access->size, access->address, access->key, &how));
    if (UCS_PTR_IS_ERR(
            ucx.ucp_put_nbx(endpoint->handle, access->local, access->size, access->address, access->key, &how)))
        return HF_REFUSED;
    if (!endpoint->unflushed && !endpoint->flushing)
        hf_list_append(&flushes_due, &endpoint->due);
    work->scratch[NEXT_PUT] = endpoint->unflushed;
    endpoint->unflushed = work;
    return HF_POSTED;
}

static void deregister(void *data)
{
    struct registration *registration = data;
    if (registration->key)
        ucx.ucp_rkey_buffer_release(registration->key);
    ucx.ucp_mem_unmap(context, registration->handle);
    free(registration);
}

static void *register_memory(void *base, size_t size, bool is_on_gpu, const void **key, size_t *key_bytes)
{
    const ucp_mem_map_params_t wanted = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                       UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                       UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                         .address = base,
                                         .length = size,
                                         .memory_type = is_on_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    struct registration made = {0};
    if (ucx.ucp_mem_map(context, &wanted, &made.handle))
        return NULL;
    bool has_key = !ucx.ucp_rkey_pack(context, made.handle, &made.key, key_bytes);
    struct registration *registration = hf_duplicate(&made, sizeof made);
    *key = made.key;
    if (has_key)
        return registration;
    deregister(registration);
    return NULL;
}

static void *open_key(void *endpoint, const void *key)
{
    ucp_rkey_h opened;
    return ucx.ucp_ep_rkey_unpack(((struct endpoint *)endpoint)->handle, key, &opened) ? NULL : opened;
}

static void close_key(void *key)
{
    ucx.ucp_rkey_destroy(key);
}

static bool takes_gpu_memory(void)
{
    ucp_context_attr_t found = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return !ucx.ucp_context_query(context, &found) && found.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA);
}

const struct hf_provider hf_ucx_provider = {.network = HF_NETWORK_UCX,
                                            .name = "UCX",
                                            .bytes_sent = &hf_statistics.ucx_bytes_sent,
                                            .start = start,
                                            .stop = stop,
                                            .poll = poll_worker,
                                            .may_sleep = may_sleep,
                                            .connect = connect_to,
                                            .disconnect = disconnect,
                                            .send = send_message,
                                            .register_memory = register_memory,
                                            .deregister = deregister,
                                            .open_key = open_key,
                                            .close_key = close_key,
                                            .access = start_access,
                                            .takes_gpu_memory = takes_gpu_memory};
