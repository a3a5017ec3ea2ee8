#include "daemon/ranks/sequels.h"

#include <stdlib.h>

#include "daemon/ranks/wrapped.h"

static void fail_for(const struct hf_rank *rank)
{
    char *reason = hf_format("rank %u started another MPI program, which not every rank runs; one that is not for all "
                             "needs an mpiexec of its own",
                             hf_proc_known_rank(hf_rank_proc(rank)));
    if (!hf_record_is_ending(rank->job->record) && !rank->job->record->restarting)
        hf_job_end(rank->job, 1, reason, 0);
    free(reason);
}

static bool misses_a_rank(const struct hf_rank *rank)
{
    return rank->job->fewest_programs && rank->sequels >= rank->job->fewest_programs;
}

static void describe_node(const struct hf_job *job, Hf__NodeLayout *layout)
{
    struct hf_map nodes = {0};
    uint32_t first = job->record->world_first;
    HF_EACH_PLACEMENT (placement, job->record, first) {
        if (placement.first - first < layout->job_size)
            hf_map_put(&nodes, placement.node, &nodes);
        for (uint32_t id = placement.first;
             placement.node == hf_daemon.self->id && id < placement.end && id - first < layout->job_size; id++)
            *HF_APPEND(layout->ranks, layout->n_ranks) = id - first;
    }
    layout->node_count = (uint32_t)nodes.count;
    hf_map_clear(&nodes);
}

void hf_sequel_begin(struct hf_rank *rank, struct hf_stream *stream, pid_t pid)
{
    struct hf_job *job = rank->job;
    struct hf_proc proc = hf_rank_proc(rank);
    rank->sequels++;
    if (proc.world->request || job->record->has_first_lost || misses_a_rank(rank)) {
        fail_for(rank);
        return;
    }
    hf_wrapped_follow_next(rank, pid);
    Hf__JobSpec spec = *job->spec;
    spec.n_apps = spec.n_hosts = spec.input.len = spec.roster.len = 0;
    spec.affinity = NULL;
    Hf__Inheritance *inheritance =
        HF_MESSAGE(Inheritance, inheritance, .spec = &spec, .n_addresses = hf_daemon.self->n_addresses,
                   .addresses = hf_daemon.self->addresses, .first_port = hf_daemon.ports.first,
                   .last_port = hf_daemon.ports.last, .node_timeout_ms = hf_daemon.cluster->settings.node_timeout_ms);
    Hf__NodeLayout *layout = HF_MESSAGE(NodeLayout, node_layout, .node_name = hf_daemon.self->name,
                                        .job_size = job->record->world_size, .inheritance = inheritance);
    describe_node(job, layout);
    hf_stream_send(stream, HF_NOTICE(SEQUEL, .sequel = HF_MESSAGE(Sequel, sequel, .rank = hf_proc_rank(proc),
                                                                  .app_number = hf_proc_app_number(proc),
                                                                  .number = rank->sequels, .layout = layout)));
    free(layout->ranks);
}

void hf_sequels_note_exit(struct hf_job *job, const Hf__JobFact *fact)
{
    if (!fact->n_group || fact->group[0] - job->record->world_first >= job->record->world_size ||
        (job->fewest_programs && job->fewest_programs <= fact->exited->sequels + 1))
        return;
    job->fewest_programs = fact->exited->sequels + 1;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        if (misses_a_rank(job->ranks[mailbox])) {
            fail_for(job->ranks[mailbox]);
            return;
        }
    }
}
