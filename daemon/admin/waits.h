/* The wait-for graph of a job, built from a survey. Its first vertices are the job's processes, by id. The others are
 * gates, which stand for something that many processes wait for: a collective, a lock, or a receive from any source.
 * Gates keep the number of edges linear in the job's size. */
#pragma once

#include "daemon/admin/survey.h"

/* A wait that has been idle this long is "settled": a message already in flight is unlikely to end it. */
enum { HF_SETTLED_MS = 500 };

enum hf_vertex_kind {
    HF_VERTEX_FREE, /* a process that does not wait, as far as is known */
    HF_VERTEX_GONE,
    HF_VERTEX_ASLEEP,
    HF_VERTEX_POLLING,
    HF_VERTEX_COLLECTIVE,
    HF_VERTEX_LOCK,
    HF_VERTEX_ANY_SOURCE,
};

struct hf_vertex {
    enum hf_vertex_kind kind;
    struct hf_procs edges; /* the vertices that it waits for */
    bool any;              /* it can go on as soon as any one of `edges` does */
    bool settled;
    bool has_threads; /* the process has other threads that may call MPI */
    bool doubtful;    /* it may be able to go on in ways that the survey does not show */

    const char *call;
    uint64_t waited_ms; /* for a gate, the longest wait among its waiters */
    enum hf_wait_kind wait_kind;
    const Hf__Envelope *awaited;  /* NULL if it waits for nothing in particular */
    const struct hf_vertex *gate; /* the gate that a process waits at, or NULL */

    /* Only for gates. `missing` holds the ranks that are known not to have entered a collective. */
    struct hf_procs waiters, missing;
    const Hf__LockSample *lock;
    uint64_t context;
};

struct hf_waits {
    const struct hf_job *job;
    const struct hf_survey *survey;
    struct hf_vertex **vertices;
    uint32_t count;
    struct hf_map gates; /* indices in `vertices`, cast to pointers, by a hash of what the gate stands for */
};

/* Builds the graph. A polling rank's wait counts as settled (unlikely to end by itself) if the rank has done nothing
 * since the survey `earlier`, which may be NULL. */
void hf_waits_draw(struct hf_waits *waits, const struct hf_job *job, const struct hf_survey *survey,
                   const struct hf_survey *earlier);
void hf_waits_clear(struct hf_waits *waits);

static inline bool hf_vertex_waits(const struct hf_vertex *vertex)
{
    return vertex->kind == HF_VERTEX_ASLEEP || vertex->kind == HF_VERTEX_POLLING;
}

/* Returns up to `limit` of the processes that `proc` waits for. The caller clears the set. */
struct hf_procs hf_waits_targets(const struct hf_waits *waits, uint32_t proc, size_t limit);

/* The context ids of the communicators on which ranks are to report how many collectives they have begun. */
struct hf_contexts {
    uint64_t *all;
    size_t count;
};

/* Adds to `contexts` the context id of each collective that a process waits in. Returns whether any was new. */
bool hf_waits_note_contexts(const struct hf_waits *waits, struct hf_contexts *contexts);

/* Returns, for each vertex, whether it can never go on. Waits that are not `settled` are assumed to end. The caller
 * frees the array. */
bool *hf_waits_stuck(const struct hf_waits *waits);

struct hf_cycle {
    uint32_t *procs;
    size_t count;
};

/* Returns the cycles of deadlocked processes, each starting at its lowest id. With `settled_only`, waits that are not
 * `settled` are assumed to end. */
struct hf_cycle *hf_waits_cycles(const struct hf_waits *waits, bool settled_only, size_t *count);
void hf_cycles_free(struct hf_cycle *cycles, size_t count);
