/* The MPI_T performance variables. Where possible, a value is computed only when a tool reads it. */
#include "libmpi/message/inbox.h"
#include "libmpi/tools/common.h"

struct queues {
    uint64_t receives, messages, bytes;
};

static uint64_t bytes_in(const struct hf_traffic *traffic, uint64_t credit_outstanding)
{
    return traffic->credit_settled + credit_outstanding - traffic->eager_messages * HF_ENVELOPE_COST +
           traffic->rendezvous_bytes;
}

static uint64_t messages_sent(void)
{
    return hf_statistics.sent.eager_messages + hf_statistics.sent.rendezvous_messages;
}

static uint64_t messages_received(void)
{
    return hf_statistics.received.eager_messages + hf_statistics.received.rendezvous_messages;
}

static uint64_t bytes_sent(void)
{
    uint64_t outstanding = 0;
    for (uint32_t proc = 0; proc < hf_peers.size; proc++)
        outstanding += hf_peers.by_proc[proc] ? hf_peers.by_proc[proc]->eager_unreturned : 0;
    return bytes_in(&hf_statistics.sent, outstanding);
}

static uint64_t bytes_received(void)
{
    uint64_t outstanding = 0;
    for (uint32_t proc = 0; proc < hf_peers.size; proc++)
        outstanding += hf_peers.by_proc[proc] ? hf_peers.by_proc[proc]->eager_owed : 0;
    return bytes_in(&hf_statistics.received, outstanding);
}

static void add_queues(struct hf_inbox *inbox, void *argument)
{
    struct queues *queues = argument;
    HF_LIST_EACH (entry, &inbox->receives.order, struct hf_match_entry, order)
        queues->receives++;
    HF_LIST_EACH (arrival, &inbox->messages.order, struct hf_arrival, entry.order) {
        queues->messages++;
        queues->bytes += hf_frame_payload(&arrival->frame);
    }
}

static struct queues all_queues(void)
{
    struct queues queues = {0};
    hf_inboxes_visit(add_queues, &queues);
    return queues;
}

static uint64_t posted_receives(void)
{
    return all_queues().receives;
}

static uint64_t unexpected_messages(void)
{
    return all_queues().messages;
}

static uint64_t unexpected_bytes(void)
{
    return all_queues().bytes;
}

static uint64_t file_bytes_read(void)
{
    return hf_statistics.file_bytes_read;
}

static uint64_t file_bytes_written(void)
{
    return hf_statistics.file_bytes_written;
}

static uint64_t failed_processes(void)
{
    return hf_peers.dead_count;
}

enum {
    COUNTER = MPI_T_PVAR_CLASS_COUNTER,
    AGGREGATE = MPI_T_PVAR_CLASS_AGGREGATE,
    TIMER = MPI_T_PVAR_CLASS_TIMER,
    LEVEL = MPI_T_PVAR_CLASS_LEVEL
};

const struct hf_pvar hf_pvars[] = {
    {"messages_sent", HF_TOPIC_MESSAGES, COUNTER, NULL, messages_sent, "Messages that this process began to send"},
    {"bytes_sent", HF_TOPIC_MESSAGES, AGGREGATE, NULL, bytes_sent, "The bytes of data in those"},
    {"rendezvous_sent", HF_TOPIC_MESSAGES, COUNTER, &hf_statistics.sent.rendezvous_messages, NULL,
     "Messages sent that had to wait for their receive: long ones, and any to a peer with no room"},
    {"ucx_bytes_sent", HF_TOPIC_MESSAGES, AGGREGATE, &hf_statistics.ucx_bytes_sent, NULL,
     "Bytes that were copied and given to UCX, with their envelopes"},
    {"ofi_bytes_sent", HF_TOPIC_MESSAGES, AGGREGATE, &hf_statistics.ofi_bytes_sent, NULL, "The same for libfabric"},
    {"rdma_bytes", HF_TOPIC_MESSAGES, AGGREGATE, &hf_statistics.rdma_bytes, NULL,
     "Bytes that this process put or got over a fabric, without a copy"},
    {"fabric_fences", HF_TOPIC_MESSAGES, COUNTER, &hf_statistics.fences, NULL,
     "How often this process closed its port on a fabric, to take its buffers back"},
    {"gpu_ipc_bytes", HF_TOPIC_MESSAGES, AGGREGATE, &hf_statistics.gpu_ipc_bytes, NULL,
     "Bytes that were received straight from a sender's GPU memory"},
    {"messages_received", HF_TOPIC_MESSAGES, COUNTER, NULL, messages_received,
     "Messages that this process matched, or discarded after a revoke"},
    {"bytes_received", HF_TOPIC_MESSAGES, AGGREGATE, NULL, bytes_received, "The bytes of data in those"},
    {"posted_receives", HF_TOPIC_MESSAGES, LEVEL, NULL, posted_receives, "Receives that wait for a message"},
    {"unexpected_messages", HF_TOPIC_MESSAGES, LEVEL, NULL, unexpected_messages, "Messages that wait for a receive"},
    {"unexpected_bytes", HF_TOPIC_MESSAGES, LEVEL, NULL, unexpected_bytes, "The bytes of data held for those"},

    {"sleeps", HF_TOPIC_WAITING, COUNTER, &hf_statistics.sleeps, NULL, "How often a wait went to sleep"},
    {"sleep_time", HF_TOPIC_WAITING, TIMER, &hf_statistics.sleep_ns, NULL, "Seconds that waits slept"},

    {"file_bytes_read", HF_TOPIC_FILES, AGGREGATE, NULL, file_bytes_read,
     "Bytes read from files, with gaps and what was read for other ranks"},
    {"file_bytes_written", HF_TOPIC_FILES, AGGREGATE, NULL, file_bytes_written,
     "Bytes written to files, with what was written for other ranks"},

    {"failed_processes", HF_TOPIC_PROCESSES, LEVEL, NULL, failed_processes,
     "Processes of the job that this one knows to have failed"},
    {"revokes", HF_TOPIC_PROCESSES, COUNTER, &hf_statistics.revokes, NULL,
     "Communicators, windows and files that were revoked"},
    {"agreements", HF_TOPIC_PROCESSES, COUNTER, &hf_statistics.agreements, NULL,
     "Agrees and shrinks that were started, those inside a repair included"},
    {"recovery_time", HF_TOPIC_PROCESSES, TIMER, &hf_statistics.recovery_ns, NULL,
     "Seconds from the news of a failure, or else the start of a shrink or repair, to the end of that call"},
    {"checkpoints", HF_TOPIC_PROCESSES, COUNTER, &hf_statistics.checkpoints, NULL, "Checkpoints that were committed"},
    {"checkpoint_time", HF_TOPIC_PROCESSES, TIMER, &hf_statistics.checkpoint_ns, NULL,
     "Seconds spent in the calls that make checkpoints"},
};

const int hf_pvar_count = HF_COUNT_OF(hf_pvars);
