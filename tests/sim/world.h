/* A simulated world for the daemon's real protocol code: nodes with their own clocks, a network, and a queue of
 * events. Everything follows from one seed. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "tests/sim/meter.h"

/* Faults and checks use masks of nodes. Larger worlds run without either. */
enum { SMALL_WORLD = 64, NODE_TIMEOUT_MS = 240 };

enum life {
    UNBORN,
    ALIVE,
    DEAD,        /* its links closed, and its port refuses */
    POWERED_OFF, /* silent */
};

struct node {
    int index;
    enum life life;
    struct hf_cluster *cluster;
    Hf__Member member;
    uint64_t clock_offset_ms, clock_permille;
    uint64_t stalled_until_ms, died_ms;
    uint64_t cannot_hear, linked; /* masks */
    uint64_t packets_sent, bytes_sent;
    bool could_not_follow; /* a new coordinator, and so had to go */
    struct meter meter;
};

struct world {
    uint64_t seed, random, now_ms;
    struct node *nodes;
    int count;
    unsigned loss_percent, repeat_percent, jitter_ms;
    uint64_t waited_for;       /* a mask of the nodes that are to be absent rather than evicted */
    unsigned upgrade_permille; /* the chance of an upgrade after each of a node's steps */
    void (*serialize)(struct hf_archive *archive, struct node *node); /* for what a node has beside its cluster */
    bool verbose;
    bool (*can_follow)(void *node, uint64_t coordinator); /* the cluster's question; NULL for yes */
    bool is_metered;                                      /* each node's memory and time are measured */
    void (*after_step)(struct node *node);
    void (*on_transmit)(const struct node *from, const struct node *to, const Hf__Packet *packet);
};

extern struct world world;

static inline uint64_t bit(int index)
{
    return (uint64_t)1 << index;
}

static inline struct node *node_of(uint64_t id)
{
    return &world.nodes[id - 1];
}

uint64_t random_below(uint64_t limit);
bool chance(unsigned percent);
uint64_t clock_of(const struct node *node);

void trace(const struct node *node, const char *format, ...) HF_PRINTF(2, 3);
_Noreturn void fail(const char *format, ...) HF_PRINTF(1, 2);

/* The first `founders` of the nodes start as a cluster, and the others unborn. `actions` lacks `transmit`. */
void world_create(uint64_t seed, int count, int founders, const struct hf_cluster_actions *actions);
void world_destroy(void);

/* Calls `action` later. If `node` is given, that waits for the end of its stall, and is dropped if it has died. */
void schedule(uint64_t delay_ms, struct node *node, void (*action)(struct node *node, uint64_t value), uint64_t value);
void run_for(uint64_t duration_ms);

void node_join(struct node *node);
void node_kill(struct node *node);
void node_power_off(struct node *node);
