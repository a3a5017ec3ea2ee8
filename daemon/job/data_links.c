#include "daemon/job/data_links.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/job/board.h"
#include "daemon/job/limits.h"
#include "daemon/net/network.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

enum {
    /* A connection is stalled when this many more retransmissions go unanswered, over at least this many node
     * timeouts. A lost node has been evicted well before that. */
    STALL_RETRANSMISSIONS = 2,
    STALL_TIMEOUTS = 3,
    LONGEST_RETRANSMISSION_GAP_MS = 1000,
};

struct entrusted {
    struct hf_list link;
    struct hf_rank *rank;
    const struct hf_proc *peer;
    int fd;
    uint64_t stalled_since_ms;
    unsigned retransmissions_then;
    bool reported;
};

static void send_endpoint(const struct hf_rank *rank, uint32_t asker)
{
    Hf__Endpoint *answer = HF_MESSAGE(Endpoint, endpoint, .asker = asker, .proc = rank->proc->id, .port = rank->port);
    hf_job_send(rank->job, hf_proc_node(rank->job->procs[asker]), HF_JOB_MESSAGE(LOCATED, .located = answer));
}

void hf_data_links_locate(struct hf_rank *asker, const struct hf_proc *proc)
{
    Hf__Endpoint *question = HF_MESSAGE(Endpoint, endpoint, .asker = asker->proc->id, .proc = proc->id);
    hf_rank_watch(asker, proc);
    hf_job_send(asker->job, hf_proc_node(proc), HF_JOB_MESSAGE(LOCATE, .locate = question));
}

static struct hf_rank *local_rank(const struct hf_job *job, uint32_t id)
{
    return hf_job_proc(job, id) ? job->procs[id]->local : NULL;
}

void hf_data_links_locate_for(struct hf_job *job, const Hf__Endpoint *question)
{
    /* For one that is gone, the asker gets a verdict or hears that it left. */
    struct hf_rank *rank = local_rank(job, question->proc);
    if (!rank || rank->gone || !hf_job_proc(job, question->asker))
        return;
    if (rank->started)
        send_endpoint(rank, question->asker);
    else
        hf_procs_add(&rank->askers, question->asker);
}

void hf_data_links_answer_askers(struct hf_rank *rank)
{
    for (size_t i = 0; i < rank->askers.count; i++)
        send_endpoint(rank, rank->askers.ids[i]);
    hf_procs_clear(&rank->askers);
}

void hf_data_links_located(struct hf_job *job, uint64_t node, const Hf__Endpoint *answer)
{
    struct hf_rank *asker = local_rank(job, answer->asker);
    Hf__Located *located = HF_MESSAGE(Located, located, .proc = answer->proc,
                                      .address = (char *)hf_network_address_of(node), .port = answer->port);
    if (asker)
        hf_board_post(asker, HF_NOTICE(LOCATED, .located = located));
}

/* With the rank's SO_LINGER, closing could block. */
static void let_go(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    close(fd);
}

void hf_data_links_keep(struct hf_rank *rank, const struct hf_proc *peer, int fd)
{
    if (fd < 0)
        return;
    /* The connection must outlast a pause, and pick up soon after one. */
    bool is_tcp = !setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){INT32_MAX}, sizeof(int));
    if (is_tcp)
        setsockopt(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, &(int){LONGEST_RETRANSMISSION_GAP_MS}, sizeof(int));
    if (!peer || !is_tcp || !hf_limits_can_keep(fd)) {
        let_go(fd);
        return;
    }
    struct entrusted *entrusted = hf_allocate(sizeof *entrusted);
    *entrusted = (struct entrusted){.rank = rank, .peer = peer, .fd = fd};
    hf_list_append(&rank->job->entrusted, &entrusted->link);
}

void hf_data_links_end(struct hf_rank *rank)
{
    /* Closing it could send a reset instead, and discard what the rank had sent. */
    HF_LIST_EACH (entrusted, &rank->job->entrusted, struct entrusted, link)
        if (entrusted->rank == rank)
            shutdown(entrusted->fd, SHUT_WR);
}

static void send_dispute(struct hf_job *job, const struct hf_proc *reporter, const struct hf_proc *proc,
                         const char *cause, bool settled)
{
    Hf__Dispute *dispute = HF_MESSAGE(Dispute, dispute, .reporter = reporter->id, .proc = proc->id,
                                      .cause = (char *)cause, .settled = settled);
    hf_job_send(job, hf_proc_node(proc), HF_JOB_MESSAGE(DISPUTE, .dispute = dispute));
}

void hf_data_links_report(struct hf_rank *rank, const struct hf_proc *peer, const char *cause)
{
    hf_rank_watch(rank, peer);
    if (!peer->lost && !peer->finalized)
        send_dispute(rank->job, rank->proc, peer, cause, false);
}

void hf_data_links_dispute(struct hf_job *job, const Hf__Dispute *dispute)
{
    /* Usually the connection broke because this end died, and its verdict is the answer. */
    struct hf_rank *rank = local_rank(job, dispute->proc);
    const struct hf_proc *reporter = hf_job_proc(job, dispute->reporter);
    if (!rank || !reporter || reporter->lost || reporter->finalized || job->ending || job->restarting ||
        !hf_rank_is_alive(rank))
        return;
    if (!dispute->settled && reporter->id > rank->proc->id) {
        send_dispute(job, rank->proc, reporter, dispute->cause, true);
        return;
    }
    char *cause = hf_format("its connection with rank %u on %s broke (%s)", hf_proc_known_rank(reporter),
                            reporter->placement->node->name, dispute->cause);
    hf_rank_kill(rank, cause);
    free(cause);
}

/* Data that the peer's kernel does not acknowledge is evidence; silence, or a peer that does not read, is not. */
static void check_for_stall(struct entrusted *entrusted, uint64_t now_ms)
{
    struct tcp_info info;
    if (getsockopt(entrusted->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
        return;
    unsigned unanswered = HF_MAX(info.tcpi_retransmits, info.tcpi_probes);
    if (!unanswered || !entrusted->stalled_since_ms || unanswered < entrusted->retransmissions_then ||
        info.tcpi_last_ack_recv < now_ms - entrusted->stalled_since_ms) {
        entrusted->stalled_since_ms = unanswered ? now_ms : 0;
        entrusted->retransmissions_then = unanswered;
    } else if (unanswered >= entrusted->retransmissions_then + STALL_RETRANSMISSIONS &&
               now_ms - entrusted->stalled_since_ms > STALL_TIMEOUTS * hf_daemon.cluster->settings.node_timeout_ms) {
        entrusted->reported = true;
        hf_data_links_report(entrusted->rank, entrusted->peer, "nothing that was sent on it arrived");
    }
}

/* Its rank is gone, and the peer has read all of it and closed its own end. */
static bool has_ended(const struct entrusted *entrusted)
{
    struct tcp_info info;
    return entrusted->rank->gone &&
           !getsockopt(entrusted->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) &&
           info.tcpi_state == TCP_CLOSE;
}

static void release(struct entrusted *entrusted)
{
    let_go(entrusted->fd);
    hf_list_remove(&entrusted->link);
    free(entrusted);
}

void hf_data_links_tick(struct hf_job *job)
{
    uint64_t now_ms = hf_now_ms();
    if (hf_daemon.cluster->standing != HF_RUNNING || now_ms < job->next_stall_check_ms)
        return;
    job->next_stall_check_ms = now_ms + hf_daemon.cluster->settings.node_timeout_ms / 3;
    HF_LIST_EACH (entrusted, &job->entrusted, struct entrusted, link) {
        if (entrusted->peer->lost || entrusted->peer->exited || entrusted->peer->node_lost || has_ended(entrusted))
            release(entrusted);
        else if (!entrusted->rank->gone && !entrusted->reported)
            check_for_stall(entrusted, now_ms);
    }
}

void hf_data_links_forgive(struct hf_job *job)
{
    HF_LIST_EACH (entrusted, &job->entrusted, struct entrusted, link)
        entrusted->stalled_since_ms = 0;
}

void hf_data_links_release(struct hf_job *job)
{
    HF_LIST_EACH (entrusted, &job->entrusted, struct entrusted, link)
        release(entrusted);
}
