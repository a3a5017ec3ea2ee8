#include "daemon/job/connected.h"

#include "daemon/coordinator/keepers.h"
#include "daemon/job/mirrors.h"
#include "daemon/protocol/agreement.h"
#include "daemon/protocol/directory.h"

/* A dummy node id, reported for the processes of a job whose record has been dropped. */
enum { NO_SUCH_NODE = 1 };

bool hf_jobs_may_connect(const struct hf_job *job, const struct hf_job *other)
{
    return other && other != job && job->record->number && other->record->number &&
           other->owner->uid == job->owner->uid;
}

struct hf_proc hf_connected_resolve(const struct hf_job *job, uint32_t id)
{
    if (!hf_is_foreign(id))
        return hf_job_proc(job, id);
    const struct hf_job *other = hf_job_numbered(hf_connected_number(id));
    return hf_jobs_may_connect(job, other) ? hf_job_proc(other, hf_connected_proc(id)) : (struct hf_proc){0};
}

uint32_t hf_connected_id_in(const struct hf_job *job, struct hf_proc proc)
{
    return job && proc.record == job->record ? proc.id : hf_connected_export(proc.record->number, proc.id);
}

/* Any process that has stopped running without finalizing counts as lost. The record's `lost` flag is not enough: a job
 * that ends or restarts kills its processes without setting it. */
enum hf_fate hf_connected_fate(struct hf_proc proc)
{
    return proc.state->finalized ? HF_FATE_FINALIZED : hf_proc_is_running(proc) ? HF_FATE_ALIVE : HF_FATE_LOST;
}

bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs)
{
    const Hf__Record *record = job->record;
    uint64_t total = 0;
    for (size_t i = 0; i + 1 < runs.count; i += 2) {
        uint32_t first = runs.values[i], count = runs.values[i + 1];
        uint64_t end = (uint64_t)first + count;
        bool met = hf_is_foreign(first) && end <= HF_CONNECTED_MARK + (uint64_t)HF_JOB_NUMBERS * HF_CONNECTED_PROCS;
        for (uint32_t name = first; met && name < end; name++)
            met = hf_job_has_met(job, hf_connected_number(name));
        total += count;
        if ((!met && end > record->proc_count) || total > record->proc_count + record->n_met * HF_CONNECTED_PROCS)
            return false;
    }
    return runs.count % 2 == 0;
}

void hf_connected_note_meetings(struct hf_job *job)
{
    job->was_met |= job->record->number && hf_connected_is_remembered(job->record->number);
    for (size_t i = 0; i < job->record->n_met; i++) {
        struct hf_job *other = hf_job_numbered(job->record->met[i]);
        const Hf__Listing *listing = !other && job->rank_count ? hf_job_listing_numbered(job->record->met[i]) : NULL;
        if (other)
            other->was_met = true;
        else if (listing)
            hf_directory_join(hf_daemon_cluster(), listing->id);
    }
    if (job->was_met || job->record->n_met)
        hf_agreements_reconsider(hf_daemon.cluster);
}

static void add_nodes(const struct hf_job *job, const struct hf_job *to)
{
    struct hf_runs nodes = hf_keepers_with_procs(job->replica);
    hf_directory_add(hf_daemon_cluster(), to->id, nodes);
    hf_runs_clear(&nodes);
}

void hf_connected_introduce(const struct hf_job *job, const struct hf_job *other)
{
    if (hf_job_is_mirror(other))
        return;
    add_nodes(job, other);
    add_nodes(other, job);
}

bool hf_connected_is_remembered(uint32_t number)
{
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (hf_job_has_met(job, number))
            return true;
    return false;
}

struct hf_whereabouts hf_connected_find_proc(uint32_t name)
{
    const struct hf_job *job = hf_is_foreign(name) ? hf_job_numbered(hf_connected_number(name)) : NULL;
    /* If the job exists but its record has not arrived, return a count of 0, which makes the agreement wait. */
    if (!job && hf_is_foreign(name) && (!hf_daemon.is_standing || hf_job_listing_numbered(hf_connected_number(name))))
        return (struct hf_whereabouts){0};
    if (!job)
        return (struct hf_whereabouts){hf_connected_is_remembered(hf_connected_number(name)), NO_SUCH_NODE,
                                       HF_FATE_FINALIZED};
    struct hf_proc proc = hf_job_proc(job, hf_connected_proc(name));
    const struct hf_job *host = hf_job_is_mirror(job) ? hf_mirrors_host() : NULL;
    if (!proc.count || (hf_job_is_mirror(job) && !host))
        return (struct hf_whereabouts){0};
    /* The gateway votes for the processes of another private job. */
    return (struct hf_whereabouts){1, host ? host->record->gateway : hf_proc_node(proc), hf_connected_fate(proc)};
}
