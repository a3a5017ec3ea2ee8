/* What a fabric's library, UCX or libfabric, must offer: unordered messages, registered memory, put and get, and a way
 * to stop them all. The rest of this folder builds streams and fault tolerance on that. No call may wait for a peer. */
#pragma once

#include "libmpi/base/settings.h"

enum { HF_LONGEST_FABRIC_MESSAGE = 63 * HF_KIB };

/* A message, put or get that a provider has been given. */
struct hf_work {
    void *scratch[8]; /* for the provider */
    /* Runs inside the provider's library, so it may only take note. `problem` is NULL after a success. A put succeeds
     * when its data is in the target's memory. */
    void (*done)(struct hf_work *work, const char *problem);
};

enum hf_posting {
    HF_POSTED,   /* `done` will be called, unless the provider is stopped first */
    HF_FINISHED, /* the message has been copied, and `done` will not be called */
    HF_TRY_LATER,
    HF_REFUSED,
};

/* What other processes need in order to reach this one, and what the provider has found. */
struct hf_port {
    const void *address;
    size_t address_bytes;
    size_t message_bytes; /* the longest message that is best sent in one piece */
    int wakeup_fd;        /* -1 if the provider must be polled */
    bool has_rdma;
    char description[64];
};

struct hf_access {
    void *endpoint, *key, *local;
    uint64_t address;
    size_t size;
    bool is_put, is_on_gpu;
};

struct hf_provider {
    enum hf_network network;
    const char *name;
    uint64_t *bytes_sent;

    /* Loads the library and opens a port with a new address. With `needs_card`, it must not settle for sockets. */
    int (*start)(bool needs_card, struct hf_port *port);
    /* Closes the port. All endpoints, keys and registrations are closed before. Nothing touches any buffer afterwards,
     * on behalf of this process or another. With `wholly`, no thread, descriptor or device mapping is left either. */
    void (*stop)(bool wholly);
    /* Makes progress, and calls hf_fabric_deliver for each message. Returns whether anything happened. */
    bool (*poll)(void);
    /* Arms `wakeup_fd`. Returns false if there is work to do first. */
    bool (*may_sleep)(void);

    /* Returns NULL and sets `*problem` on failure. A later failure may be reported by hf_fabric_note_trouble. */
    void *(*connect)(const void *address, size_t size, void *owner, const char **problem);
    void (*disconnect)(void *endpoint);
    enum hf_posting (*send)(void *endpoint, const void *message, size_t size, struct hf_work *work);

    /* Lets peers read and write the memory. Returns NULL if it cannot. `*key` lives as long as the registration. */
    void *(*register_memory)(void *base, size_t size, bool is_on_gpu, const void **key, size_t *key_bytes);
    void (*deregister)(void *registration);
    void *(*open_key)(void *endpoint, const void *key);
    void (*close_key)(void *key);
    enum hf_posting (*access)(const struct hf_access *access, struct hf_work *work);
    bool (*takes_gpu_memory)(void); /* optional */
};

/* Takes a message. It may stop the provider, so a provider calls it from outside its library, with its own buffer. */
void hf_fabric_deliver(const void *message, size_t size);

/* Takes the message if that needs no more than a copy into a receive buffer, and returns whether it did. A provider may
 * call it from inside its library, to save a copy of its own. */
bool hf_fabric_deliver_quietly(const void *message, size_t size);

/* Notes that the endpoint that was made for `owner` has failed. */
void hf_fabric_note_trouble(void *owner, const char *problem);

/* A default for one of a library's environment variables. */
struct hf_default {
    const char *name, *value;
    bool is_added;
};

/* Puts the defaults in the environment, where the user has set nothing, or takes them out again. */
void hf_defaults_apply(struct hf_default *defaults, size_t count, bool applies);

/* Returns the name of the interface on which this process listens for TCP, or else `otherwise`. The caller frees it. */
char *hf_listening_interface(const char *otherwise);
