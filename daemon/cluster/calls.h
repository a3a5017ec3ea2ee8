/* Dials the addresses at which a daemon may find its cluster. These are the addresses given with --join, which are
 * called *seeds*, and those of the nodes in the daemon's state file. */
#pragma once

#include "daemon/protocol/cluster.h"

struct hf_endpoint {
    char *host; /* a name or a numeric address */
    uint16_t port;
};

/* Lists the addresses to dial: `seeds`, and the known nodes. `is_heard` says whether a daemon that once answered is
 * still in touch, so that it need not be dialled again. */
void hf_calls_start(const struct hf_endpoint *seeds, size_t count, bool (*is_heard)(uint64_t daemon));

/* Dials some of the addresses that have not been heard from. Names are resolved off the event loop. */
void hf_calls_make(void);
void hf_calls_answered(const char *address, uint16_t port, const Hf__Member *daemon, int cause);

bool hf_calls_all_answered(void);

/* Returns the number of --join addresses. Those at which the same daemon answered count as one. */
size_t hf_calls_seed_count(void);
bool hf_calls_is_seed(uint64_t daemon);

/* Describes a --join address that cannot be reached, or returns NULL. The caller frees the text. */
char *hf_calls_trouble(void);
