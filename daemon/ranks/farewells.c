#include "daemon/ranks/farewells.h"

#include <stdlib.h>

#include "daemon/job/connected.h"
#include "daemon/job/mirrors.h"

enum { ASK_AFTER_MS = 100 };

struct hf_farewells {
    struct hf_map peers; /* maps a local process id to the peers (hf_runs) that it sent a farewell frame */
    struct hf_timer *timer;
};

static struct hf_farewells *farewells_of(struct hf_job *job)
{
    if (!job->farewells)
        job->farewells = hf_allocate(sizeof *job->farewells);
    return job->farewells;
}

static void free_peers(struct hf_runs *peers)
{
    if (peers)
        free(peers->values);
    free(peers);
}

void hf_farewells_keep(struct hf_job *job, uint32_t proc, struct hf_runs peers)
{
    if (!peers.count)
        return;
    free_peers(hf_map_remove(&farewells_of(job)->peers, proc));
    peers.values = hf_duplicate(peers.values, peers.count * sizeof *peers.values);
    hf_map_put(&job->farewells->peers, proc, hf_duplicate(&peers, sizeof peers));
}

/* Tells daemon `from` whether a process on this node sent the asking rank a farewell frame. `job` is the asker's job,
 * and the question uses that job's process ids. */
void hf_farewells_answer(const struct hf_job *job, uint64_t from, const Hf__Farewell *question)
{
    struct hf_proc proc = hf_connected_resolve(job, question->proc), asker = hf_job_proc(job, question->asker);
    const struct hf_job *owner = proc.count && asker.count ? hf_job_of(proc) : NULL;
    const struct hf_runs *peers = owner && owner->farewells ? hf_map_get(&owner->farewells->peers, proc.id) : NULL;
    Hf__Farewell answer = *question;
    answer.was_sent = peers && hf_runs_contain(*peers, hf_connected_id_in(owner, asker));
    hf_job_send(job, from, HF_JOB_MESSAGE(FAREWELL_TOLD, .farewell_told = &answer));
}

static void ask_for(const struct hf_rank *rank, uint32_t id)
{
    struct hf_proc other = hf_connected_resolve(rank->job, id);
    if (!other.count)
        return;
    /* If the other process's node is lost, no farewell can come. This daemon then sends the question to itself, and
     * answers that none was sent. */
    uint64_t node = hf_proc_node(other);
    if (!hf_view_has(hf_daemon.cluster->view, node) && !hf_mirrors_number_at(node))
        node = hf_daemon.self->id;
    Hf__Farewell *question =
        HF_MESSAGE(Farewell, farewell, .asker = rank->id, .proc = id, .number = other.state->farewell);
    hf_job_send(rank->job, node, HF_JOB_MESSAGE(FAREWELL_ASKED, .farewell_asked = question));
}

static void ask_all(void *data)
{
    const struct hf_job *job = data;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        const struct hf_rank *rank = job->ranks[mailbox];
        for (size_t i = 0; !rank->finalized && !rank->gone && i < rank->doubted.count; i++)
            ask_for(rank, rank->doubted.ids[i]);
    }
}

static void ask_soon(struct hf_job *job)
{
    if (!farewells_of(job)->timer)
        hf_timer_start(&job->farewells->timer, ASK_AFTER_MS, ask_all, job);
}

void hf_farewells_ask(struct hf_rank *rank, struct hf_proc other)
{
    hf_procs_add(&rank->doubted, hf_connected_id_in(rank->job, other));
    ask_soon(rank->job);
}

void hf_farewells_view_changed(struct hf_job *job)
{
    if (job->farewells)
        ask_soon(job);
}

void hf_farewells_forget(struct hf_job *job, uint32_t first, uint32_t count)
{
    for (uint32_t id = first; job->farewells && job->farewells->peers.count && id < first + count; id++)
        free_peers(hf_map_remove(&job->farewells->peers, id));
}

void hf_farewells_release(struct hf_job *job)
{
    if (!job->farewells)
        return;
    hf_timer_stop(&job->farewells->timer);
    HF_MAP_EACH (peers, &job->farewells->peers, struct hf_runs)
        free_peers(peers);
    hf_map_clear(&job->farewells->peers);
    free(job->farewells);
    job->farewells = NULL;
}

void hf_farewells_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->farewells) {
        hf_timer_serialize(archive, "ask", &job->farewells->timer, ask_all, job);
        HF_ARCHIVE_MAP (archive, peers, job->farewells->peers, struct hf_runs)
            HF_ARCHIVE(archive, *peers);
    }
}
