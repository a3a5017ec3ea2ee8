#include "daemon/ranks/limits.h"

#include <stdlib.h>

#include "daemon/base/resources.h"
#include "proto/layout/checkpoint_format.h"

enum {
    /* The largest request from a rank. Such a request must still fit in one message when it is forwarded to other
     * daemons. */
    REQUEST_LIMIT = 9 * HF_MIB,
    TEXT_REQUEST_LIMIT = 8 * HF_KIB,
    UNREAD_LIMIT = 64 * HF_MIB,
    UNDECIDED_LIMIT = 32768,
    /* Limits how much traffic between daemons the requests of one job's ranks on this node may cause. A request that
     * publishes a fact counts as its size plus FACT_COST bytes, since all of the job's daemons get the fact. */
    BYTES_PER_MS = 4 * HF_KIB,
    FACT_COST = 200,
    /* A job whose record outgrows this is ended. The limit applies only on a standing cluster, where other jobs share
     * the daemons. */
    RECORD_LIMIT = 256 * HF_MIB,
    /* How much a job's record may grow while the daemon is short of memory. The limit is above the 4 MiB of output that
     * is kept for a job, so that output alone cannot end the job. */
    SHORT_RECORD_LIMIT = 6 * HF_MIB,
};

static bool kill_for(struct hf_rank *rank, const char *cause)
{
    hf_rank_kill(rank, cause);
    return false;
}

static bool stays_within(struct hf_rank *rank, size_t used, size_t limit, const char *cause)
{
    if (used <= hf_memory_bound(limit))
        return true;
    return kill_for(rank, used > limit ? cause : "its daemon is short of memory, and held much for it");
}

bool hf_limits_admit(struct hf_rank *rank, const Hf__RankRequest *request, enum hf_request_cost cost_kind)
{
    Hf__RankRequest__BodyCase kind = request->body_case;
    size_t size = protobuf_c_message_get_packed_size(&request->base);
    size_t cost = cost_kind == HF_COSTS_A_FACT ? FACT_COST + size : cost_kind == HF_COSTS_A_MESSAGE ? size + 1 : 0;
    /* Exempt from the rate limit a small checkpoint part that travels inside the request. A rank has few checkpoints
     * under way at once, so such parts cannot flood the daemons. */
    if (kind == HF__RANK_REQUEST__BODY_CHECKPOINT)
        cost -= HF_MIN(request->checkpoint->contents.len, HF_SMALL_PART_BYTES);
    bool is_text = kind == HF__RANK_REQUEST__BODY_ABORT || kind == HF__RANK_REQUEST__BODY_LINK_TROUBLE;
    if (size > (is_text ? TEXT_REQUEST_LIMIT : REQUEST_LIMIT))
        return kill_for(rank, "it sent its daemon an oversized request");
    if (!stays_within(rank, hf_stream_unsent(rank->stream), UNREAD_LIMIT, "it does not read its daemon's answers"))
        return false;
    if (kind == HF__RANK_REQUEST__BODY_CONTRIBUTE && !request->contribute->is_settled &&
        !stays_within(rank, ++rank->undecided, UNDECIDED_LIMIT, "it has more than 32768 agreements in progress"))
        return false;
    rank->job->spent += cost;
    if (cost && rank->job->spent > BYTES_PER_MS * hf_cluster_tick_ms(hf_daemon.cluster)) {
        hf_stream_pause(rank->stream);
        rank->job->throttled = true;
    }
    return true;
}

bool hf_limits_admit_notice(struct hf_rank *rank, const Hf__Notice *notice)
{
    rank->undecided -= rank->undecided && notice->body_case == HF__NOTICE__BODY_DECIDED;
    return stays_within(rank, rank->held_back.size, UNREAD_LIMIT, "it has left 64 MiB of its daemon's notices unread");
}

static void bound_record(struct hf_job *job)
{
    size_t bytes = hf_replica_bytes(job->replica);
    if (!hf_memory_is_short())
        job->bytes_before_shortage = bytes;
    if (job->record->ending || hf_daemon.cluster->standing != HF_RUNNING)
        return;
    if (hf_daemon.is_standing && hf_is_coordinator() && bytes > RECORD_LIMIT) {
        hf_job_end(job, 1, "its record has passed 256 MiB", 0);
    } else if (bytes > job->bytes_before_shortage + SHORT_RECORD_LIMIT) {
        char *reason =
            hf_format("its record keeps growing, and the daemon on %s is short of memory", hf_daemon.self->name);
        hf_job_end(job, 1, reason, 0);
        free(reason);
    }
}

void hf_limits_tick(struct hf_job *job)
{
    uint64_t allowance = BYTES_PER_MS * hf_cluster_tick_ms(hf_daemon.cluster);
    job->spent -= HF_MIN(job->spent, allowance);
    if (job->throttled && job->spent < allowance) {
        job->throttled = false;
        for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
            if (job->ranks[mailbox]->stream)
                hf_stream_resume(job->ranks[mailbox]->stream);
    }
    bound_record(job);
}

bool hf_limits_must_forget(const struct hf_job *job)
{
    return hf_memory_is_short() && job->kept_bytes > SHORT_RECORD_LIMIT;
}
