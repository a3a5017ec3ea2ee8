#include "daemon/admin/blocked.h"

#include <stdlib.h>
#include <string.h>

bool hf_sample_is_waiting(const Hf__RankSample *sample)
{
    return sample && sample->note && sample->inspection && sample->inspection->in_call && !sample->inspection->polling;
}

static bool is_collective(const struct hf_vertex *vertex)
{
    return vertex->wait_kind == HF_WAIT_COLLECTIVE || vertex->wait_kind == HF_WAIT_AGREEMENT;
}

/* Whether the process may really be waiting for a rank that its edges do not name. A call on a window or a file names
 * the rank that serves the call, but a third rank, such as a lock's holder, may be the cause. A survey shows such a
 * rank only for a window, and only if no data was cut from the survey (`partial`). */
static bool may_wait_for_another(const struct hf_waits *waits, const struct hf_vertex *vertex)
{
    if (vertex->gate && vertex->gate->kind == HF_VERTEX_LOCK)
        return vertex->wait_kind != HF_WAIT_OTHER;
    if (vertex->wait_kind == HF_WAIT_OTHER)
        return waits->survey->partial;
    return !is_collective(vertex) && !strncmp(vertex->call, "MPI_File_", strlen("MPI_File_"));
}

static bool is_stopped(const struct hf_waits *waits, uint32_t proc)
{
    const Hf__RankSample *sample = hf_survey_rank(waits->survey, proc);
    return sample && sample->stopped;
}

/* Removes the uncertain edges of a gate, a vertex that stands for a collective, a lock or a wildcard receive. A
 * collective is sure to wait for a rank only if that rank has not entered it or is stopped. Any other rank may have
 * done its share and returned. A wildcard receive does not wait for a failed process: the receive would have returned
 * an error unless the program had acknowledged the failure. */
static void drop_unsure_edges(const struct hf_waits *waits, struct hf_vertex *gate)
{
    size_t kept = 0;
    for (size_t i = 0; i < gate->edges.count; i++) {
        uint32_t proc = gate->edges.ids[i];
        bool sure = gate->kind == HF_VERTEX_COLLECTIVE
                        ? waits->vertices[proc]->kind != HF_VERTEX_GONE &&
                              (hf_procs_contain(gate->missing, proc) || is_stopped(waits, proc))
                        : gate->kind == HF_VERTEX_LOCK || !hf_job_proc(waits->job, proc).state->lost;
        if (sure)
            gate->edges.ids[kept++] = proc;
    }
    gate->edges.count = kept;
}

/* The peer of the collective's current send or receive, or -1. */
static int32_t partner_in_collective(const struct hf_waits *waits, const struct hf_vertex *vertex)
{
    bool has = !vertex->any && is_collective(vertex) && vertex->awaited->proc >= 0 &&
               hf_job_proc(waits->job, (uint32_t)vertex->awaited->proc).count;
    return has ? vertex->awaited->proc : -1;
}

static void forget_waits_of(struct hf_waits *waits, const uint32_t *procs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hf_job_proc(waits->job, procs[i]).count)
            hf_procs_clear(&waits->vertices[procs[i]]->edges);
}

static void draw_sure_waits(struct hf_waits *waits, const struct hf_job *job, const struct hf_survey *survey)
{
    hf_waits_draw(waits, job, survey, NULL);
    for (uint32_t index = job->record->proc_count; index < waits->count; index++)
        drop_unsure_edges(waits, waits->vertices[index]);
    for (uint32_t proc = 0; proc < job->record->proc_count; proc++) {
        struct hf_vertex *vertex = waits->vertices[proc];
        if (hf_vertex_waits(vertex) && may_wait_for_another(waits, vertex))
            hf_procs_clear(&vertex->edges);
        else if (partner_in_collective(waits, vertex) >= 0)
            hf_procs_add(&vertex->edges, (uint32_t)vertex->awaited->proc);
    }
    /* Do not count a process as waiting while a message is in flight to it, since that message may end its wait. */
    for (size_t i = 0; i < survey->part_count; i++) {
        const Hf__Survey *part = survey->parts[i];
        forget_waits_of(waits, part->sending_to, part->n_sending_to);
        for (size_t k = 0; k < part->n_ranks; k++)
            if (part->ranks[k]->inspection)
                forget_waits_of(waits, part->ranks[k]->inspection->sending_to,
                                part->ranks[k]->inspection->n_sending_to);
    }
}

struct hf_procs hf_blocked_for_ever(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs suspects)
{
    struct hf_waits waits;
    draw_sure_waits(&waits, job, survey);
    for (uint32_t proc = 0; proc < job->record->proc_count; proc++) {
        struct hf_vertex *vertex = waits.vertices[proc];
        vertex->settled = hf_procs_contain(suspects, proc) && !vertex->doubtful;
        /* In a collective, count only the wait for the peer of the current send or receive. Other ranks may not be
         * needed: MPI_Alltoallv, for example, can complete even if a rank that sends nothing never enters it. */
        if (vertex->edges.count && partner_in_collective(&waits, vertex) >= 0) {
            hf_procs_clear(&vertex->edges);
            hf_procs_add(&vertex->edges, (uint32_t)vertex->awaited->proc);
        }
    }
    bool *stuck = hf_waits_stuck(&waits), any_goes_on = false;
    struct hf_procs blocked = {0};
    for (uint32_t proc = 0; proc < job->record->proc_count; proc++) {
        if (waits.vertices[proc]->kind == HF_VERTEX_GONE)
            continue;
        if (stuck[proc])
            hf_procs_add(&blocked, proc);
        any_goes_on |= !stuck[proc];
    }
    /* Under the `continue` policy, report no deadlock while any process can go on. That process may yet revoke the
     * communicator, which would end the others' waits. */
    if (any_goes_on && job->spec->policy == HF__POLICY__POLICY_CONTINUE)
        hf_procs_clear(&blocked);
    free(stuck);
    hf_waits_clear(&waits);
    return blocked;
}

enum blame { BLAMELESS, BLAMED_IF_STOPPED, BLAMED };

/* Whether the processes that `proc` waits for may be blamed for a hang. If `proc` only polls, it may be computing
 * between polls, so the awaited processes are blamed only if they are stopped. */
static enum blame blame_from(const struct hf_waits *waits, uint32_t proc, uint64_t waited_ms)
{
    const struct hf_vertex *vertex = waits->vertices[proc];
    if (vertex->kind == HF_VERTEX_POLLING)
        return BLAMED_IF_STOPPED;
    return hf_sample_is_waiting(hf_survey_rank(waits->survey, proc)) && vertex->waited_ms >= waited_ms ? BLAMED
                                                                                                       : BLAMELESS;
}

struct hf_procs hf_blocked_by(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs silent,
                              uint64_t waited_ms)
{
    struct hf_waits waits;
    draw_sure_waits(&waits, job, survey);
    for (uint32_t proc = 0; proc < job->record->proc_count; proc++) {
        struct hf_vertex *vertex = waits.vertices[proc];
        vertex->settled &= !vertex->has_threads;
        /* Give a process that makes no MPI calls an edge to itself, so that it counts as stuck. */
        if (hf_procs_contain(silent, proc)) {
            hf_procs_clear(&vertex->edges);
            hf_procs_add(&vertex->edges, proc);
            vertex->settled = true;
        }
    }
    bool *stuck = hf_waits_stuck(&waits);
    enum blame *blames = hf_allocate(waits.count * sizeof *blames);
    /* Pass blame from each waiter to what it waits for. One pass is enough, since the vertices for collectives, locks
     * and wildcard receives come after the processes that wait at them. A blocking wait for any one of several
     * processes blames them only if all are stuck. */
    for (uint32_t index = 0; index < waits.count; index++) {
        const struct hf_vertex *vertex = waits.vertices[index];
        enum blame blame = index < job->record->proc_count ? blame_from(&waits, index, waited_ms) : blames[index];
        bool is_held_up = !vertex->any || stuck[index] || vertex->kind == HF_VERTEX_POLLING;
        for (size_t i = 0; is_held_up && i < vertex->edges.count; i++)
            blames[vertex->edges.ids[i]] = HF_MAX(blames[vertex->edges.ids[i]], blame);
    }
    struct hf_procs blamed = {0};
    for (size_t i = 0; i < silent.count; i++)
        if (blames[silent.ids[i]] >= (is_stopped(&waits, silent.ids[i]) ? BLAMED_IF_STOPPED : BLAMED))
            hf_procs_add(&blamed, silent.ids[i]);
    free(blames);
    free(stuck);
    hf_waits_clear(&waits);
    return blamed;
}
