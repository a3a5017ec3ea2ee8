/* What runs on a simulated cluster while the faults strike, with the checks on what its daemons do. */
#pragma once

#include "tests/sim/world.h"

struct workload {
    const struct hf_cluster_actions *actions;
    /* Call before there is a world. */
    void (*reset)(void);
    /* Puts processes on the first `hosts` nodes, which act during the next `duration_ms`. */
    void (*start)(int hosts, uint64_t duration_ms);
    /* NULL once the nodes in the mask have all that they should, and otherwise what is missing. */
    const char *(*unfinished)(uint64_t members);
    uint64_t recovery_limit_ms; /* from the last fault until then */
    /* These may be NULL. The first is called before any fault, and the second before the world is destroyed. */
    void (*age)(int founders);
    void (*finish)(void);
};

/* Processes that agree, revoke and die, straight on the protocols. */
extern const struct workload protocol_workload;

/* A job that checkpoints, spawns, restarts and repairs, on the daemons' real records and coordinator. */
extern const struct workload job_workload;
