#include "daemon/cluster/calls.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/daemon.h"
#include "daemon/cluster/nodes.h"
#include "daemon/net/network.h"

enum { CALLS_AT_ONCE = 16, ADDRESS_LIMIT = 4, RECALL_MS = 250, REJECTED_RECALL_MS = 2000, LOOKUP_EVERY_MS = 5000 };

struct place {
    struct hf_endpoint endpoint;
    char addresses[ADDRESS_LIMIT][INET6_ADDRSTRLEN];
    size_t address_count;
    uint64_t daemon; /* the id of the daemon that last answered here */
    uint64_t next_call_ms, next_lookup_ms;
    const char *trouble;
    uv_getaddrinfo_t lookup;
};

static struct place **places; /* the addresses to dial; the first `seed_count` are from --join */
static size_t place_count, seed_count;
static bool (*is_heard)(uint64_t daemon);

static void add_place(const char *host, uint32_t port)
{
    for (size_t i = 0; i < seed_count; i++)
        if (places[i]->endpoint.port == port && !strcasecmp(places[i]->endpoint.host, host))
            return;
    struct place *place = *HF_APPEND(places, place_count) = hf_allocate(sizeof *place);
    place->endpoint = (struct hf_endpoint){hf_format("%s", host), (uint16_t)port};
    union hf_address address;
    if (hf_address_parse(&address, host, 0)) {
        hf_address_format(&address, place->addresses[place->address_count++]);
        place->next_lookup_ms = UINT64_MAX;
    }
}

void hf_calls_start(const struct hf_endpoint *seeds, size_t count, bool (*heard)(uint64_t daemon))
{
    is_heard = heard;
    for (size_t i = 0; i < count; i++, seed_count = place_count)
        add_place(seeds[i].host, seeds[i].port);
    for (size_t i = 0; i < hf_nodes_count(); i++) {
        const Hf__Member *node = hf_nodes_at(i)->member;
        if (!strcasecmp(node->name, hf_daemon.self->name))
            continue;
        if (*node->bound_address || !node->n_addresses)
            add_place(*node->bound_address ? node->bound_address : "127.0.0.1", node->port);
        for (size_t k = 0; k < node->n_addresses; k++)
            add_place(node->addresses[k], node->port);
    }
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    struct place *place = HF_CONTAINER(lookup, struct place, lookup);
    place->next_lookup_ms = hf_now_ms() + LOOKUP_EVERY_MS;
    place->next_call_ms = 0;
    if (status)
        place->trouble = uv_strerror(status);
    else
        place->address_count = 0;
    for (const struct addrinfo *each = found; each && place->address_count < ADDRESS_LIMIT; each = each->ai_next)
        hf_address_format((const void *)each->ai_addr, place->addresses[place->address_count++]);
    uv_freeaddrinfo(found);
}

static bool has_answered(const struct place *place)
{
    return place->daemon == hf_daemon.self->id || is_heard(place->daemon);
}

void hf_calls_make(void)
{
    static size_t next;
    uint64_t now_ms = hf_now_ms();
    for (size_t seen = 0, calls = 0; seen < place_count && calls < CALLS_AT_ONCE; seen++) {
        struct place *place = places[next++ % place_count];
        if (now_ms < place->next_call_ms || has_answered(place))
            continue;
        calls++;
        place->next_call_ms = now_ms + RECALL_MS;
        if (now_ms >= place->next_lookup_ms &&
            !uv_getaddrinfo(hf_daemon.loop, &place->lookup, on_looked_up, place->endpoint.host, NULL,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}))
            place->next_lookup_ms = UINT64_MAX;
        for (size_t i = 0; i < place->address_count; i++)
            hf_network_call(place->addresses[i], place->endpoint.port);
    }
}

void hf_calls_answered(const char *address, uint16_t port, const Hf__Member *daemon, int cause)
{
    for (size_t i = 0; i < place_count; i++) {
        struct place *place = places[i];
        for (size_t k = 0; place->endpoint.port == port && k < place->address_count; k++) {
            if (strcmp(place->addresses[k], address))
                continue;
            place->daemon = daemon ? daemon->id : place->daemon;
            place->trouble = daemon ? NULL : cause == EPROTO ? "it has another key or version" : strerror(cause);
            if (daemon || cause == EPROTO)
                place->next_call_ms = hf_now_ms() + REJECTED_RECALL_MS;
        }
    }
}

bool hf_calls_all_answered(void)
{
    for (size_t i = 0; i < place_count; i++)
        if (!has_answered(places[i]))
            return false;
    return true;
}

size_t hf_calls_seed_count(void)
{
    struct hf_map daemons = {0};
    size_t count = 0;
    for (size_t i = 0; i < seed_count; i++) {
        count += !places[i]->daemon || !hf_map_get(&daemons, places[i]->daemon);
        hf_map_put(&daemons, places[i]->daemon, places[i]);
    }
    hf_map_clear(&daemons);
    return count;
}

bool hf_calls_is_seed(uint64_t daemon)
{
    for (size_t i = 0; i < seed_count; i++)
        if (places[i]->daemon == daemon)
            return true;
    return !seed_count && daemon == hf_daemon.self->id;
}

char *hf_calls_trouble(void)
{
    for (size_t i = 0; i < seed_count; i++)
        if (places[i]->trouble && !has_answered(places[i]))
            return hf_format("cannot reach %s port %u: %s", places[i]->endpoint.host, places[i]->endpoint.port,
                             places[i]->trouble);
    return NULL;
}
