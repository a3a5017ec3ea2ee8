#include "daemon/job/mirrors.h"

#include "daemon/job/connected.h"

/* Both are by number. A mirror that has ended stays, since communicators may still name its processes. */
static struct hf_map running, absent;

struct hf_job *hf_mirrors_host(void)
{
    if (hf_daemon.is_standing)
        return NULL;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        if (job->record->gateway)
            return job;
    return NULL;
}

void hf_mirrors_send(uint32_t number, Hf__Crossing *crossing)
{
    const struct hf_job *host = hf_mirrors_host();
    crossing->number = number;
    crossing->is_outbound = true;
    crossing->from = hf_daemon.self->id;
    if (host && number)
        hf_cluster_send(hf_daemon_cluster(), host->record->gateway, HF_NODE_MESSAGE(CROSSING, .crossing = crossing));
}

uint32_t hf_mirrors_number_at(uint64_t node)
{
    HF_MAP_EACH (mirror, &running, struct hf_job)
        if (hf_record_has_proc_on(mirror->record, node, 0, mirror->record->proc_count))
            return mirror->record->number;
    return 0;
}

bool hf_mirrors_fetch(uint32_t number)
{
    const struct hf_job *host = hf_mirrors_host();
    if (!host || hf_job_numbered(number) || !hf_view_has(hf_daemon.cluster->view, host->record->gateway))
        return false;
    hf_mirrors_send(number, HF_CROSSING(WANTED, .wanted = HF_EMPTY));
    return !hf_map_get(&absent, number);
}

void hf_mirrors_note_absent(uint32_t number)
{
    hf_map_put(&absent, number, &absent);
}

static bool has_changed(const Hf__Span *before, const Hf__Span *now)
{
    return before->called_finalize != now->called_finalize || before->in_finalize != now->in_finalize ||
           before->finalized != now->finalized || before->farewell != now->farewell || before->lost != now->lost ||
           before->node_lost != now->node_lost || before->exited != now->exited;
}

static void replace_record(struct hf_job *mirror, const Hf__Record *record, hf_fates_changed *changed)
{
    const Hf__Record *before = mirror->record;
    mirror->record = record;
    mirror->owner = record->owner;
    HF_EACH_RUN (now, record, 0, HF_MIN(record->proc_count, HF_CONNECTED_PROCS)) {
        uint32_t end = now.id + now.count, known = before ? HF_MIN(before->proc_count, end) : 0;
        for (uint32_t id = now.id; id < end;) {
            struct hf_proc then = id < known ? hf_record_run(before, id, known) : (struct hf_proc){.count = end - id};
            if (!then.state || has_changed(then.state, now.state))
                changed(mirror, id, then.count);
            id += then.count;
        }
    }
    hf_message_free((Hf__Record *)before);
}

void hf_mirror_update(uint32_t number, ProtobufCBinaryData bytes, hf_fates_changed *changed)
{
    Hf__Record *record = hf_message_decode(&hf__record__descriptor, bytes);
    struct hf_job *mirror = hf_map_get(&running, number);
    if (!record || record->number != number || !record->owner || (!mirror && hf_job_numbered(number))) {
        hf_message_free(record);
        return;
    }
    if (!mirror) {
        mirror = hf_duplicate(&(struct hf_job){.id = record->id, .was_met = true}, sizeof *mirror);
        hf_map_put(&running, number, mirror);
        hf_job_give_number(mirror, number);
    }
    replace_record(mirror, record, changed);
}

void hf_mirror_end(uint32_t number, hf_fates_changed *changed)
{
    struct hf_job *mirror = hf_map_remove(&running, number);
    if (!mirror)
        return;
    Hf__Record *record = hf_message_copy(mirror->record);
    record->ending = record->finished = true;
    for (size_t i = 0; i < record->n_spans; i++)
        record->spans[i]->node_lost |= !record->spans[i]->exited && !record->spans[i]->lost;
    replace_record(mirror, record, changed);
}

void hf_mirrors_end_all(hf_fates_changed *changed)
{
    while (running.count) {
        uint32_t number = 0;
        HF_MAP_EACH (mirror, &running, struct hf_job)
            number = mirror->record->number;
        hf_mirror_end(number, changed);
    }
}
