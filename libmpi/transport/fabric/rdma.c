#include "libmpi/transport/fabric/rdma.h"

#include <stdlib.h>
#include <string.h>

#include "libmpi/base/statistics.h"
#include "libmpi/transport/fabric/lane.h"

enum {
    /* A longer operation goes in pieces. Cards have a limit, and each piece shows that the path is not silent. */
    PIECE_BYTES = 64 * HF_MIB,
    MOST_FAILURES = 3,
};

struct hf_registration {
    struct hf_list link;
    void *handle; /* NULL after a fence */
    const void *key;
    size_t key_bytes;
    void *base;
};

struct hf_remote_key {
    struct hf_list link;
    struct hf_lane *lane;
    void *handle; /* NULL once the endpoint is closed */
    uint64_t address;
};

struct hf_rdma_operation {
    struct hf_work work;
    struct hf_list link;  /* in its lane's `operations`, and then in `ended` */
    struct hf_lane *lane; /* NULL once it has ended */
    struct hf_rdma_request request;
    size_t bytes_done, bytes_posted;
    bool has_failed;
    const struct hf_peer *peer;
};

static struct hf_list registrations = HF_LIST_INIT(registrations), ended = HF_LIST_INIT(ended);

/* Without a card the stream is faster, since it overlaps its copies with the kernel's. */
static bool has_rdma(void)
{
    return hf_fabric.is_open && hf_fabric.has_card && hf_fabric.port.has_rdma && hf_settings.rdma != HF_RDMA_NO;
}

uint64_t hf_rdma_epoch(const struct hf_peer *peer)
{
    const struct hf_lane *lane = has_rdma() ? hf_lane_find(peer) : NULL;
    return lane && hf_lane_is_usable(lane) && !peer->state && lane->failed_operations < MOST_FAILURES
               ? lane->attempt + 1
               : 0;
}

bool hf_rdma_takes(const struct hf_cursor *data)
{
    if (!hf_cursor_is_on_gpu(data))
        return !data->type;
    const struct hf_provider *provider = hf_fabric.provider;
    return hf_settings.gpu_direct && hf_cursor_is_contiguous(data) && hf_fabric.is_open && provider->takes_gpu_memory &&
           provider->takes_gpu_memory();
}

struct hf_registration *hf_rdma_register(void *base, size_t size, bool is_on_gpu)
{
    struct hf_registration made = {.base = base};
    if (!has_rdma() ||
        !(made.handle = hf_fabric.provider->register_memory(base, size, is_on_gpu, &made.key, &made.key_bytes)))
        return NULL;
    struct hf_registration *registration = hf_duplicate(&made, sizeof made);
    hf_list_append(&registrations, &registration->link);
    return registration;
}

bool hf_rdma_send_key(const struct hf_registration *registration, struct hf_peer *peer, struct hf_frame frame)
{
    if (!registration || !registration->handle)
        return false;
    uint64_t address = (uintptr_t)registration->base;
    char *payload = hf_reallocate(NULL, frame.size = sizeof address + registration->key_bytes, 1);
    memcpy(mempcpy(payload, &address, sizeof address), registration->key, registration->key_bytes);
    hf_peer_post(peer, &frame, payload);
    free(payload);
    return true;
}

static void end_registration(struct hf_registration *registration)
{
    if (registration->handle)
        hf_fabric.provider->deregister(registration->handle);
    registration->handle = NULL;
    hf_list_remove(&registration->link);
}

void hf_rdma_deregister(struct hf_registration **registration, bool may_be_in_flight)
{
    if (!*registration)
        return;
    /* Deregistering would not do: a provider in software goes on with a write that it has begun. */
    if (may_be_in_flight && (*registration)->handle)
        hf_fabric_fence();
    end_registration(*registration);
    free(*registration);
    *registration = NULL;
}

void hf_rdma_deregister_all(void)
{
    HF_LIST_EACH (registration, &registrations, struct hf_registration, link)
        end_registration(registration);
}

void hf_rdma_fence(void)
{
    hf_fabric_fence();
}

struct hf_remote_key *hf_rdma_take_key(struct hf_peer *peer)
{
    struct hf_remote_key made = {.lane = hf_lane_find(peer)};
    const char *payload = peer->intake.owner;
    if (hf_rdma_epoch(peer) && payload && peer->intake.frame.size > sizeof made.address) {
        memcpy(&made.address, payload, sizeof made.address);
        made.handle = hf_fabric.provider->open_key(made.lane->endpoint, payload + sizeof made.address);
    }
    hf_intake_drop_collected(peer);
    if (!made.handle)
        return NULL;
    struct hf_remote_key *key = hf_duplicate(&made, sizeof made);
    hf_list_append(&made.lane->keys, &key->link);
    return key;
}

bool hf_rdma_key_is_good(const struct hf_remote_key *key)
{
    return key && key->handle && hf_rdma_epoch(key->lane->peer);
}

static void close_key(struct hf_remote_key *key)
{
    if (key->handle)
        hf_fabric.provider->close_key(key->handle);
    key->handle = NULL;
    hf_list_remove(&key->link);
}

void hf_rdma_free_key(struct hf_remote_key *key)
{
    if (key)
        close_key(key);
    free(key);
}

void hf_rdma_close_keys(struct hf_lane *lane)
{
    HF_LIST_EACH (key, &lane->keys, struct hf_remote_key, link)
        close_key(key);
}

static void end(struct hf_rdma_operation *operation)
{
    operation->lane = NULL;
    hf_list_remove(&operation->link);
    hf_list_append(&ended, &operation->link);
}

void hf_rdma_fail_all(struct hf_lane *lane)
{
    HF_LIST_EACH (operation, &lane->operations, struct hf_rdma_operation, link) {
        lane->had_puts |= operation->request.is_put;
        operation->has_failed = true;
        end(operation);
    }
    lane->has_unposted = false;
}

/* A failed operation stays on its lane, so that closing the endpoint takes a fence. */
static void on_piece_done(struct hf_work *work, const char *problem)
{
    struct hf_rdma_operation *operation = (struct hf_rdma_operation *)work;
    struct hf_lane *lane = operation->lane;
    if (!lane)
        return;
    if (problem) {
        lane->failed_operations += !lane->trouble;
        hf_fabric_note_trouble(lane, problem);
        return;
    }
    lane->failed_operations = lane->silent_ticks = 0;
    hf_statistics.rdma_bytes += operation->bytes_posted - operation->bytes_done;
    operation->bytes_done = operation->bytes_posted;
    if (operation->bytes_done == operation->request.size) {
        end(operation);
    } else {
        lane->has_unposted = true;
        hf_lane_mark_busy(lane);
    }
}

/* Returns false if the provider asks for a later try. */
static bool post_piece(struct hf_rdma_operation *operation)
{
    const struct hf_rdma_request *request = &operation->request;
    size_t done = operation->bytes_done;
    struct hf_access access = {.endpoint = operation->lane->endpoint,
                               .key = request->key->handle,
                               .local = hf_offset(request->local.base, (MPI_Count)(request->local.position + done)),
                               .address = request->key->address + request->offset + done,
                               .size = HF_MIN(request->size - done, PIECE_BYTES),
                               .is_put = request->is_put,
                               .is_on_gpu = request->local.type};
    enum hf_posting posting = hf_fabric.provider->access(&access, &operation->work);
    if (posting == HF_TRY_LATER)
        return false;
    operation->bytes_posted += access.size;
    if (posting != HF_POSTED)
        on_piece_done(&operation->work, posting == HF_REFUSED ? "a put or a get was refused" : NULL);
    return true;
}

bool hf_rdma_serve(struct hf_lane *lane)
{
    if (!lane->has_unposted)
        return true;
    lane->has_unposted = false;
    HF_LIST_EACH (operation, &lane->operations, struct hf_rdma_operation, link)
        if (hf_lane_is_usable(lane) && operation->bytes_posted == operation->bytes_done && !post_piece(operation))
            return !(lane->has_unposted = true);
    return true;
}

struct hf_rdma_operation *hf_rdma_start(const struct hf_rdma_request *request)
{
    struct hf_lane *lane = request->key->lane;
    struct hf_rdma_operation *operation = hf_reallocate(NULL, 1, sizeof *operation);
    *operation =
        (struct hf_rdma_operation){.work.done = on_piece_done, .lane = lane, .request = *request, .peer = lane->peer};
    hf_list_append(&lane->operations, &operation->link);
    if (lane->has_unposted || !post_piece(operation)) {
        lane->has_unposted = true;
        hf_lane_mark_busy(lane);
    }
    return operation;
}

void hf_rdma_cancel(struct hf_rdma_operation *operation)
{
    if (operation->lane)
        hf_fabric_fence();
    hf_list_remove(&operation->link);
    free(operation);
}

bool hf_rdma_report(void)
{
    struct hf_rdma_operation *operation;
    bool any = !hf_list_empty(&ended);
    while ((operation = HF_LIST_FIRST(&ended, struct hf_rdma_operation, link))) {
        /* The peer must hear of the fence before it gets the data again. */
        const struct hf_lane *lane = operation->has_failed ? hf_lane_find(operation->peer) : NULL;
        if (lane && lane->was_fenced)
            break;
        hf_list_remove(&operation->link);
        operation->request.done(operation->request.owner, !operation->has_failed);
        free(operation);
    }
    return any;
}
