/* Puts and gets between this process's memory and a peer's, without a copy. Any of it may be unavailable or fail at any
 * time, so the caller must be able to do the same through the stream. A failed operation may have been done in part,
 * but none of it lands after what the caller then sends. */
#pragma once

#include "libmpi/transport/peer.h"

/* Returns 0 if there is no RDMA with the peer now. Otherwise, the peer's keys are good while the result stays the
 * same. */
uint64_t hf_rdma_epoch(const struct hf_peer *peer);

/* Whether the data is contiguous, and in memory that the fabric can reach. */
bool hf_rdma_takes(const struct hf_cursor *data);

/* Lets peers access the memory. Returns NULL if that is not possible. */
struct hf_registration *hf_rdma_register(void *base, size_t size, bool is_on_gpu);

/* Sends `frame` with the memory's key as its payload. Returns false if a fence has ended the registration. */
bool hf_rdma_send_key(const struct hf_registration *registration, struct hf_peer *peer, struct hf_frame frame);

/* Frees `*registration`, if it is not NULL, and clears the pointer. No peer touches the memory afterwards. That takes a
 * fence unless the caller knows that no access `may_be_in_flight`. */
void hf_rdma_deregister(struct hf_registration **registration, bool may_be_in_flight);

/* Takes back all registered memory at once, as when a peer with a key has died. */
void hf_rdma_fence(void);

/* Returns the key in the frame that has just arrived, which hf_intake_collect has collected, or NULL if it is of no
 * use. */
struct hf_remote_key *hf_rdma_take_key(struct hf_peer *peer);

/* Whether an operation may be started with the key, which may be NULL. */
bool hf_rdma_key_is_good(const struct hf_remote_key *key);

/* Frees the key, which may be NULL. No operation may still use it. */
void hf_rdma_free_key(struct hf_remote_key *key);

struct hf_rdma_request {
    struct hf_remote_key *key;
    uint64_t offset;
    struct hf_cursor local;
    size_t size;
    bool is_put;
    /* Runs in a later poll. A put has succeeded when its data is in the peer's memory. */
    void (*done)(void *owner, bool has_succeeded);
    void *owner;
};

/* Starts a put or a get. The result is valid until `done` is called. */
struct hf_rdma_operation *hf_rdma_start(const struct hf_rdma_request *request);

/* Ends the operation without calling `done`, after a fence if it is still under way. */
void hf_rdma_cancel(struct hf_rdma_operation *operation);
