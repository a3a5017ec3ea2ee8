/* Finds deadlocks by reducing the wait-for graph (waits.h). A vertex can go on if it waits for nothing, or if all the
 * vertices that it waits for can go on. One is enough if the vertex has `any` set. The remaining vertices are stuck,
 * and their edges lead round a cycle or to a process that has ended. */
#include <stdlib.h>

#include "daemon/admin/waits.h"

#define NOWHERE UINT32_MAX

struct mark {
    size_t needed; /* how many more of the vertices that it waits for must go on before it can */
    struct hf_procs waiters;
    uint32_t stuck[2]; /* for a collective, lock or wildcard receive: the first two stuck processes it awaits */
    uint32_t walk;     /* which search for a cycle visited it, counting from 1; 0 if none has */
};

static size_t count_needed(const struct hf_waits *waits, uint32_t index, bool settled_only)
{
    const struct hf_vertex *vertex = waits->vertices[index];
    /* A wait for a failed process ends in an error, so it needs nothing more. A wait for a finalized one never ends. */
    if (vertex->kind == HF_VERTEX_GONE)
        return !hf_job_proc(waits->job, index).state->lost;
    if (settled_only && !vertex->settled)
        return 0;
    return vertex->any ? HF_MIN(vertex->edges.count, 1) : vertex->edges.count;
}

static void mark_those_that_go_on(const struct hf_waits *waits, struct mark *marks, bool settled_only)
{
    uint32_t *freed = NULL;
    size_t freed_count = 0;
    for (uint32_t index = 0; index < waits->count; index++) {
        struct hf_procs edges = waits->vertices[index]->edges;
        for (size_t i = 0; i < edges.count; i++)
            hf_procs_add(&marks[edges.ids[i]].waiters, index);
        if (!(marks[index].needed = count_needed(waits, index, settled_only)))
            *HF_APPEND(freed, freed_count) = index;
    }
    for (size_t next = 0; next < freed_count; next++) {
        struct hf_procs waiters = marks[freed[next]].waiters;
        for (size_t i = 0; i < waiters.count; i++)
            if (marks[waiters.ids[i]].needed && !--marks[waiters.ids[i]].needed)
                *HF_APPEND(freed, freed_count) = waiters.ids[i];
    }
    free(freed);
}

static bool is_stuck_process(const struct hf_waits *waits, const struct mark *marks, uint32_t index)
{
    return marks[index].needed && hf_vertex_waits(waits->vertices[index]);
}

static void mark_gate(const struct hf_waits *waits, struct mark *marks, uint32_t gate)
{
    struct hf_procs edges = waits->vertices[gate]->edges;
    marks[gate].stuck[0] = marks[gate].stuck[1] = NOWHERE;
    for (size_t i = 0, found = 0; marks[gate].needed && i < edges.count && found < 2; i++)
        if (is_stuck_process(waits, marks, edges.ids[i]))
            marks[gate].stuck[found++] = edges.ids[i];
}

static uint32_t next_after(const struct hf_waits *waits, const struct mark *marks, uint32_t proc)
{
    struct hf_procs edges = waits->vertices[proc]->edges;
    for (size_t i = 0; i < edges.count; i++) {
        const uint32_t edge = edges.ids[i], *stuck = marks[edge].stuck;
        if (is_stuck_process(waits, marks, edge))
            return edge;
        if (edge >= waits->job->record->proc_count && stuck[stuck[0] == proc] != NOWHERE)
            return stuck[stuck[0] == proc];
    }
    return NOWHERE;
}

static struct hf_cycle cycle_through(const struct hf_waits *waits, const struct mark *marks, uint32_t start)
{
    uint32_t lowest = start;
    for (uint32_t at = next_after(waits, marks, start); at != start; at = next_after(waits, marks, at))
        lowest = HF_MIN(lowest, at);
    struct hf_cycle cycle = {0};
    for (uint32_t at = lowest; !cycle.count || at != lowest; at = next_after(waits, marks, at))
        *HF_APPEND(cycle.procs, cycle.count) = at;
    return cycle;
}

struct hf_cycle *hf_waits_cycles(const struct hf_waits *waits, bool settled_only, size_t *count)
{
    struct hf_cycle *cycles = NULL;
    struct mark *marks = hf_allocate(waits->count * sizeof *marks);
    *count = 0;
    mark_those_that_go_on(waits, marks, settled_only);
    for (uint32_t gate = waits->job->record->proc_count; gate < waits->count; gate++)
        mark_gate(waits, marks, gate);
    for (uint32_t start = 0; start < waits->job->record->proc_count; start++) {
        uint32_t at = is_stuck_process(waits, marks, start) ? start : NOWHERE;
        for (; at != NOWHERE && !marks[at].walk; at = next_after(waits, marks, at))
            marks[at].walk = start + 1;
        if (at != NOWHERE && marks[at].walk == start + 1)
            *HF_APPEND(cycles, *count) = cycle_through(waits, marks, at);
    }
    for (uint32_t i = 0; i < waits->count; i++)
        hf_procs_clear(&marks[i].waiters);
    free(marks);
    return cycles;
}

bool *hf_waits_stuck(const struct hf_waits *waits)
{
    struct mark *marks = hf_allocate(waits->count * sizeof *marks);
    bool *stuck = hf_allocate(waits->count * sizeof *stuck);
    mark_those_that_go_on(waits, marks, true);
    for (uint32_t i = 0; i < waits->count; i++) {
        stuck[i] = marks[i].needed;
        hf_procs_clear(&marks[i].waiters);
    }
    free(marks);
    return stuck;
}

void hf_cycles_free(struct hf_cycle *cycles, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(cycles[i].procs);
    free(cycles);
}
