#include "daemon/ranks/data_links.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/job/connected.h"
#include "daemon/job/outage.h"
#include "daemon/net/network.h"
#include "daemon/ranks/control_block.h"
#include "proto/base/crash_point.h"
#include "proto/wire/socket.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

enum {
    /* A connection counts as stalled once its data has gone unacknowledged for STALL_RETRANSMISSIONS more
     * retransmissions and for STALL_TIMEOUTS node timeouts. A lost node is evicted well before that, so its loss is not
     * mistaken for a stall. */
    STALL_RETRANSMISSIONS = 2,
    STALL_TIMEOUTS = 3,
    LONGEST_RETRANSMISSION_GAP_MS = 1000,
};

struct entrusted {
    struct hf_list link;
    uint32_t proc;
    uint32_t peer; /* the peer's id in the rank's job; not a pointer, since the peer's job may be freed first */
    int fd;
    uint64_t stalled_since_ms;
    unsigned retransmissions_then;
    bool reported;
};

/* Tells the daemon of `asker` on which port `rank` listens. The two may be in different jobs, so the answer uses the
 * process ids of the asker's job. Every exchange in this file uses the ids of the job that began it. */
static void send_endpoint(const struct hf_rank *rank, struct hf_proc asker)
{
    const struct hf_job *job = hf_job_of(asker);
    Hf__Endpoint *answer = HF_MESSAGE(Endpoint, endpoint, .asker = asker.id,
                                      .proc = hf_connected_id_in(job, hf_rank_proc(rank)), .port = rank->port);
    if (hf_daemon.listen_address)
        answer->overflows = hf_tcp_listener_drops(hf_daemon.listen_address, (uint16_t)rank->port);
    HF_CRASH_POINT("locate.answering");
    hf_job_send(job, hf_proc_node(asker), HF_JOB_MESSAGE(LOCATED, .located = answer));
}

void hf_data_links_locate(struct hf_rank *asker, struct hf_proc proc)
{
    Hf__Endpoint *question =
        HF_MESSAGE(Endpoint, endpoint, .asker = asker->id, .proc = hf_connected_id_in(asker->job, proc));
    hf_rank_watch(asker, proc);
    hf_job_send(asker->job, hf_proc_node(proc), HF_JOB_MESSAGE(LOCATE, .locate = question));
}

static struct hf_rank *local_rank(const struct hf_job *job, uint32_t id)
{
    return hf_rank_of(hf_connected_resolve(job, id));
}

void hf_data_links_locate_for(struct hf_job *job, const Hf__Endpoint *question)
{
    /* Do not answer a question about a rank that is gone: the asker will hear that the rank failed or finalized. */
    struct hf_rank *rank = local_rank(job, question->proc);
    struct hf_proc asker = hf_job_proc(job, question->asker);
    if (!rank || rank->gone || !asker.count)
        return;
    if (rank->port)
        send_endpoint(rank, asker);
    else
        hf_procs_add(&rank->askers, hf_connected_id_in(rank->job, asker));
}

void hf_data_links_answer_askers(struct hf_rank *rank)
{
    if (!rank->port)
        return;
    for (size_t i = 0; i < rank->askers.count; i++) {
        struct hf_proc asker = hf_connected_resolve(rank->job, rank->askers.ids[i]);
        if (asker.count)
            send_endpoint(rank, asker);
    }
    hf_procs_clear(&rank->askers);
}

/* Returns the address at which ranks reach `node`. `node` may be this daemon's own, since ranks of different jobs or
 * logical nodes use TCP even within a node. */
static const char *address_of(uint64_t node)
{
    if (node != hf_daemon.self->id)
        return hf_network_address_of(node);
    return hf_daemon.listen_address && strcmp(hf_daemon.listen_address, "::") ? hf_daemon.listen_address : "127.0.0.1";
}

void hf_data_links_located(struct hf_job *job, uint64_t node, const Hf__Endpoint *answer)
{
    struct hf_rank *asker = local_rank(job, answer->asker);
    /* A node of another private cluster that comes with no address is on the machine of this job's gateway. */
    const char *address = hf_view_has(hf_daemon.cluster->view, node) ? address_of(node)
                          : *answer->address                         ? answer->address
                                                                     : address_of(job->record->gateway);
    Hf__Located *located = HF_MESSAGE(Located, located, .proc = answer->proc, .address = (char *)address,
                                      .port = answer->port, .overflows = answer->overflows);
    if (asker)
        hf_notify(asker, HF_NOTICE(LOCATED, .located = located));
}

/* Closes the daemon's copy of a rank's socket. First clears SO_LINGER, which the rank may have set, and which could
 * make close block. */
static void let_go(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    close(fd);
}

void hf_data_links_keep(struct hf_rank *rank, struct hf_proc peer, int fd)
{
    if (fd < 0)
        return;
    /* TCP must not time out while a node is paused, and must retransmit soon after the pause ends. */
    bool is_tcp = !setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){INT32_MAX}, sizeof(int));
    if (is_tcp)
        setsockopt(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, &(int){LONGEST_RETRANSMISSION_GAP_MS}, sizeof(int));
    if (!peer.count || !is_tcp || !hf_descriptor_fits(fd, HF_FOR_CONNECTIONS)) {
        let_go(fd);
        return;
    }
    struct entrusted *entrusted = hf_allocate(sizeof *entrusted);
    *entrusted = (struct entrusted){.proc = rank->id, .peer = hf_connected_id_in(rank->job, peer), .fd = fd};
    hf_list_append(&rank->job->entrusted, &entrusted->link);
}

void hf_data_links_end(struct hf_rank *rank)
{
    /* Send the rank's peers an end of file. Use shutdown, since close could send a reset and discard the rank's
     * data. */
    HF_LIST_EACH (entrusted, &rank->job->entrusted, struct entrusted, link)
        if (entrusted->proc == rank->id)
            shutdown(entrusted->fd, SHUT_WR);
}

static void send_dispute(struct hf_job *job, struct hf_proc reporter, struct hf_proc proc, const char *cause,
                         bool settled)
{
    Hf__Dispute *dispute =
        HF_MESSAGE(Dispute, dispute, .reporter = hf_connected_id_in(job, reporter),
                   .proc = hf_connected_id_in(job, proc), .cause = (char *)cause, .settled = settled);
    hf_job_send(job, hf_proc_node(proc), HF_JOB_MESSAGE(DISPUTE, .dispute = dispute));
}

void hf_data_links_report(struct hf_rank *rank, struct hf_proc peer, const char *cause)
{
    hf_rank_watch(rank, peer);
    if (!peer.state->lost && !peer.state->finalized)
        send_dispute(rank->job, hf_rank_proc(rank), peer, cause, false);
}

static bool is_being_killed(struct hf_proc proc)
{
    return proc.record->ending || proc.record->restarting;
}

void hf_data_links_dispute(struct hf_job *job, const Hf__Dispute *dispute)
{
    /* Ignore the report of a broken connection unless both ranks are alive. Usually the connection broke because the
     * rank here died, and the reporter will hear of that death anyway. */
    struct hf_rank *rank = local_rank(job, dispute->proc);
    struct hf_proc reporter = hf_connected_resolve(job, dispute->reporter);
    if (!rank || !reporter.count || hf_connected_fate(reporter) != HF_FATE_ALIVE || is_being_killed(reporter) ||
        is_being_killed(hf_rank_proc(rank)) || !hf_rank_is_alive(rank))
        return;
    if (!dispute->settled && hf_connected_id_in(NULL, reporter) > hf_connected_id_in(NULL, hf_rank_proc(rank))) {
        send_dispute(job, hf_rank_proc(rank), reporter, dispute->cause, true);
        return;
    }
    char *cause = hf_format("its connection with rank %u on %s broke (%s)", hf_proc_known_rank(reporter),
                            hf_proc_node_name(reporter), dispute->cause);
    hf_rank_kill(rank, cause);
    free(cause);
}

static void on_stalled(struct hf_rank *rank, struct entrusted *entrusted, struct hf_proc peer, uint64_t stalled_ms)
{
    if (hf_outage_spares_connection(rank->job, peer, stalled_ms))
        return;
    entrusted->reported = true;
    /* If the peer has never sent anything, only the rank's greeting is stuck, perhaps at a full listen queue. Then just
     * reset the connection, which makes the rank connect again. */
    if (hf_tcp_has_received(entrusted->fd))
        hf_data_links_report(rank, peer, "nothing that was sent on it arrived");
    else
        hf_tcp_reset(entrusted->fd);
}

/* Checks whether the connection has stalled, which means that the peer's kernel has stopped acknowledging what is sent.
 * An idle connection, or a peer that merely does not read, is not a stall. */
static void check_for_stall(struct hf_rank *rank, struct entrusted *entrusted, struct hf_proc peer,
                            const struct tcp_info *info, uint64_t now_ms)
{
    unsigned unanswered = HF_MAX(info->tcpi_retransmits, info->tcpi_probes);
    if (!unanswered || !entrusted->stalled_since_ms || unanswered < entrusted->retransmissions_then ||
        info->tcpi_last_ack_recv < now_ms - entrusted->stalled_since_ms) {
        entrusted->stalled_since_ms = unanswered ? now_ms : 0;
        entrusted->retransmissions_then = unanswered;
    } else if (unanswered >= entrusted->retransmissions_then + STALL_RETRANSMISSIONS &&
               now_ms - entrusted->stalled_since_ms > STALL_TIMEOUTS * hf_daemon.cluster->settings.node_timeout_ms) {
        on_stalled(rank, entrusted, peer, now_ms - entrusted->stalled_since_ms);
    }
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
        struct hf_proc peer = hf_connected_resolve(job, entrusted->peer);
        struct hf_rank *rank = hf_rank_find(job, entrusted->proc);
        struct tcp_info info = {0};
        getsockopt(entrusted->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        if (!peer.count || !hf_proc_is_running(peer) || info.tcpi_state == TCP_CLOSE)
            release(entrusted);
        else if (rank && !rank->gone && !entrusted->reported)
            check_for_stall(rank, entrusted, peer, &info, now_ms);
    }
}

void hf_data_links_list_in_flight(struct hf_job *job, struct hf_procs *receivers)
{
    HF_LIST_EACH (entrusted, &job->entrusted, struct entrusted, link) {
        int unacknowledged;
        if (!ioctl(entrusted->fd, SIOCOUTQ, &unacknowledged) && unacknowledged > 0)
            hf_procs_add(receivers, entrusted->peer);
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

void hf_data_links_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_LIST (archive, entrusted, job->entrusted, struct entrusted, link) {
        HF_ARCHIVE(archive, entrusted->proc, entrusted->peer, entrusted->stalled_since_ms,
                   entrusted->retransmissions_then, entrusted->reported);
        HF_ARCHIVE_FD(archive, entrusted->fd);
    }
}
