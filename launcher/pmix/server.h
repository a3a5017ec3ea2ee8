/* The PMIx server for one job on one node. It is a separate process that runs as the job's user and ends with the job,
 * because the PMIx library trusts its clients, uses more memory with each job, and can hang when a client dies.
 *
 * The PMIx library runs callbacks on its own thread, while the main thread reads from the daemon. hf_server.lock guards
 * everything that the two threads share. */
#pragma once

#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>

#include "pmix_service.pb-c.h"
#include "proto/wire/message.h"

#define HF_PMIX_REQUEST(CASE, ...) \
    HF_MESSAGE(PmixRequest, pmix_request, .body_case = HF__PMIX_REQUEST__BODY_##CASE, __VA_ARGS__)

/* Identifies the rank that started the server, and that rank's daemon. */
struct hf_server_origin {
    uint64_t job;
    uint32_t proc;
    pid_t daemon;
    const char *daemon_socket;
};

struct hf_server_rank {
    const Hf__PmixRun *run;
    bool connected, lost;
};

struct hf_server {
    pthread_mutex_t lock;
    const Hf__PmixLayout *layout;
    pmix_nspace_t name;
    struct hf_server_rank *ranks;
    uint32_t size;
};

extern struct hf_server hf_server;

_Noreturn void hf_server_run(int listener, const struct hf_server_origin *origin);

/* Sends a request to the daemon. Call with hf_server.lock held. */
void hf_server_send(const Hf__PmixRequest *request);

static inline bool hf_server_is_local(uint32_t rank)
{
    return hf_server.ranks[rank].run->node == hf_server.layout->own_node;
}
