/* Dials the addresses at which a daemon may find its cluster: its *seeds*, which are the addresses given with --join,
 * and the nodes in its state file. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_endpoint {
    char *host; /* a name or a numeric address */
    uint16_t port;
};

/* `is_heard` says whether a daemon that once answered is still in touch, so that it need not be dialled again. */
void hf_calls_start(const struct hf_endpoint *seeds, size_t count, bool (*is_heard)(uint64_t daemon));

/* Dials some of the addresses that have not been heard from. Names are resolved off the event loop. */
void hf_calls_make(void);
void hf_calls_answered(const char *address, uint16_t port, const Hf__Member *daemon, int cause);

bool hf_calls_all_answered(void);

/* The number of seeds. Seeds at which the same daemon answered count as one. */
size_t hf_calls_seed_count(void);
bool hf_calls_is_seed(uint64_t daemon);

/* Describes a seed that cannot be reached, or returns NULL. The caller frees the text. */
char *hf_calls_trouble(void);
