#include "daemon/admission/submission.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/admission/allotment.h"
#include "daemon/admission/queue.h"
#include "daemon/admission/scheduler.h"
#include "daemon/base/resources.h"
#include "daemon/cluster/nodes.h"
#include "daemon/job/connected.h"
#include "daemon/job/gateway.h"
#include "daemon/protocol/broadcast.h"
#include "daemon/protocol/rounds.h"
#include "daemon/record/spec.h"
#include "proto/base/crash_point.h"
#include "proto/layout/checkpoint_format.h"

enum {
    SPEC_LIMIT = 8 * HF_MIB,
    NAME_LIMIT = 255,
    SKIPPED_NUMBERS = 64,
    FINISHED_JOBS_NAMED = 8,
    /* How many node timeouts to wait for the coordinator to grant slots: enough for a silent one to be replaced. */
    ANSWER_TIMEOUTS = 3,
    SHORTEST_ANSWER_LIMIT_MS = 5000,
};

/* A job that has been submitted to this daemon, and has no record yet. */
struct submission {
    struct hf_list link;
    uint64_t id, waited_ms, claimed_view;
    Hf__JobSpec *spec;
    Hf__Owner *owner;
    const struct hf_submitter *submitter;
    int held_fd;
    bool published;
};

/* Slots that the coordinator has granted to a job that has no record yet. The list `deferred` uses the same struct,
 * with `grant` NULL, for requests for slots that the coordinator has yet to answer. */
struct reservation {
    struct hf_list link;
    uint64_t id;
    Hf__Claim *claim;
    Hf__Grant *grant;
};

static struct hf_list submissions = HF_LIST_INIT(submissions), reservations = HF_LIST_INIT(reservations);
static struct hf_list deferred = HF_LIST_INIT(deferred);
static uint32_t last_number;
static uint64_t finished_jobs[FINISHED_JOBS_NAMED], finished_count; /* a ring buffer of recent jobs' ids */

static void send_to(uint64_t node, uint64_t id, Hf__JobMessage *message)
{
    message->job = id;
    hf_cluster_send(hf_daemon_cluster(), node, HF_NODE_MESSAGE(JOB, .job = message));
}

static struct submission *find_submission(uint64_t id)
{
    HF_LIST_EACH (submission, &submissions, struct submission, link)
        if (submission->id == id)
            return submission;
    return NULL;
}

static void drop_submission(struct submission *submission)
{
    hf_list_remove(&submission->link);
    hf_close_later(submission->held_fd);
    hf_message_free(submission->spec);
    hf_message_free(submission->owner);
    free(submission);
}

static void refuse(struct submission *submission, const char *reason)
{
    submission->submitter->refused(submission->id, reason);
    drop_submission(submission);
}

/* Publishes the job's `created` fact. Returns NULL, or an error message that the caller frees. */
static char *publish(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner, uint32_t number, uint64_t sink)
{
    uint8_t secret[HF_SECRET_BYTES];
    hf_random_bytes(secret, sizeof secret);
    hf_cluster_set_time(hf_daemon.cluster, hf_now_ms());
    char *problem =
        hf_replicas_create(hf_jobs_replicas(), id,
                           HF_MESSAGE(JobCreated, job_created, .spec = (Hf__JobSpec *)spec, .number = number,
                                      .secret = {sizeof secret, secret}, .owner = (Hf__Owner *)owner, .sink = sink,
                                      .gateway = number && !hf_daemon.is_standing ? hf_daemon.self->id : 0));
    if (!problem)
        HF_CRASH_POINT("job.published");
    return problem;
}

/* Sends a request for slots to the coordinator. The request first goes to this daemon itself, to queue behind the facts
 * that this daemon has just published, and on_claim then forwards it. */
static void send_claim(uint64_t id, Hf__Claim *claim)
{
    if (!hf_daemon.cluster->view)
        return;
    claim->node = hf_daemon.self->id;
    claim->view = hf_daemon.cluster->view->number;
    send_to(claim->node, id, HF_JOB_MESSAGE(CLAIM, .claim = claim));
}

static void resolve_name(char **name)
{
    const struct hf_node *node = hf_nodes_resolve(*name);
    if (node) {
        free(*name);
        *name = hf_format("%s", node->member->name);
    }
}

static void resolve_names(Hf__JobSpec *spec)
{
    for (size_t i = 0; i < spec->n_hosts; i++)
        resolve_name(&spec->hosts[i]->name);
    for (size_t i = 0; i < spec->n_excluded; i++)
        resolve_name(&spec->excluded[i]);
}

/* Asks the coordinator for slots, once in each view. Does nothing yet if this daemon has just joined the cluster and
 * still lacks the directory of jobs. */
static void claim_slots(struct submission *submission)
{
    const struct hf_cluster *cluster = hf_daemon.cluster;
    if (submission->published || !hf_rounds_have_informed(cluster->whole) ||
        submission->claimed_view == cluster->view->number)
        return;
    submission->claimed_view = cluster->view->number;
    resolve_names(submission->spec);
    Hf__JobSpec settings = *submission->spec;
    settings.n_apps = 0;
    send_claim(submission->id, HF_MESSAGE(Claim, claim, .spec = &settings, .uid = submission->owner->uid,
                                          .ranks = (uint32_t)hf_spec_ranks(submission->spec), .finished = finished_jobs,
                                          .n_finished = HF_MIN(finished_count, FINISHED_JOBS_NAMED)));
}

static char *check(const Hf__JobSpec *spec, const Hf__Owner *owner)
{
    /* Refuse another user's job if that user's resource limits are unknown. With the daemon's own limits instead, the
     * job would escape those that the administrator has set for the user. */
    if (!owner->n_hard_limits && owner->uid != geteuid())
        return hf_format("cannot read the resource limits of the process that connected");
    if (strlen(spec->output_file) >= PATH_MAX)
        return hf_format("the output file's path has at most %d bytes", PATH_MAX - 1);
    if (protobuf_c_message_get_packed_size(&spec->base) > SPEC_LIMIT)
        return hf_format("the programs' arguments and environments are above %d MiB together", SPEC_LIMIT / HF_MIB);
    if (!hf_memory_can_take(protobuf_c_message_get_packed_size(&spec->base)))
        return hf_format("the daemon on %s is short of memory", hf_daemon.self->name);
    if (strlen(spec->name) > NAME_LIMIT)
        return hf_format("a job's name has at most %d bytes", NAME_LIMIT);
    if (!spec->n_apps || hf_spec_ranks(spec) > HF_PROC_LIMIT || (!hf_spec_ranks(spec) && spec->n_apps > 1))
        return hf_format("a job has from 1 to %d ranks", HF_PROC_LIMIT);
    if (*spec->checkpoint_directory && *spec->checkpoint_directory != '/')
        return hf_format("the checkpoint directory must be an absolute path");
    if (*spec->checkpoint_cache && *spec->checkpoint_cache != '/')
        return hf_format("the checkpoint cache must be an absolute path");
    if (!spec->checkpoint_data_shards != !spec->checkpoint_parity_shards ||
        (uint64_t)spec->checkpoint_data_shards + spec->checkpoint_parity_shards > HF_HOLDER_LIMIT)
        return hf_format("parity needs a shard or more of each kind, and at most %d in all", HF_HOLDER_LIMIT);
    for (size_t i = 0; hf_daemon.is_standing && i < spec->n_injections; i++)
        if (spec->injections[i]->node)
            return hf_format("--inject node= would kill a daemon that other jobs need; use it with --virtual-nodes");
    for (size_t i = 0; i < spec->n_apps; i++)
        if (!spec->apps[i]->n_argv)
            return hf_format("program %zu has no name", i + 1);
    return hf_daemon.is_standing ? hf_queue_check_rights(spec, owner) : NULL;
}

uint64_t hf_submit(const Hf__JobSpec *spec, const Hf__Owner *owner, int held_fd, const struct hf_submitter *submitter,
                   char **problem)
{
    struct submission *submission = hf_allocate(sizeof *submission);
    *submission = (struct submission){.id = hf_random_id() >> 16 | (uint64_t)1 << 44,
                                      .spec = hf_message_copy(spec),
                                      .owner = hf_message_copy(owner),
                                      .submitter = submitter,
                                      .held_fd = held_fd};
    hf_list_append(&submissions, &submission->link);
    uint64_t id = submission->id;
    bool queues = hf_daemon.is_standing && spec->queue;
    submission->spec->attempt = 0;
    submission->spec->found_on = spec->found_on ? hf_daemon.self->id : 0;
    if (!(*problem = check(spec, owner)) && queues) {
        resolve_names(submission->spec);
        *problem = hf_queue_add(id, submission->spec, owner, &submission->held_fd);
    } else if (!*problem && !hf_daemon.is_standing) {
        uint32_t number = hf_gateway_open(&id);
        submission->id = id;
        submission->published = !(*problem = publish(id, spec, owner, number, 0));
    }
    if (*problem || queues)
        drop_submission(submission);
    else if (hf_daemon.is_standing)
        claim_slots(submission);
    return *problem ? 0 : id;
}

char *hf_submission_publish(uint64_t id, const Hf__JobSpec *given, const Hf__Owner *owner, const Hf__Grant *grant,
                            uint64_t sink)
{
    Hf__JobSpec spec = *given;
    if (spec.n_apps == 1)
        spec.apps[0]->ranks = grant->ranks;
    if (spec.input_rank >= grant->ranks)
        return hf_format("--stdin names rank %u, but the last rank is %u", spec.input_rank, grant->ranks - 1);
    for (size_t i = 0; i < spec.n_injections; i++)
        if (spec.injections[i]->index >= grant->ranks)
            return hf_format("--inject names rank %u, but the last rank is %u", spec.injections[i]->index,
                             grant->ranks - 1);
    spec.any_host = !spec.n_hosts;
    spec.hosts = grant->hosts;
    spec.n_hosts = grant->n_hosts;
    spec.spare_slots = grant->spare_slots;
    return publish(id, &spec, owner, grant->number, sink);
}

static void on_grant(uint64_t id, const Hf__Grant *grant)
{
    struct submission *submission = find_submission(id);
    if (submission && (submission->published || grant->view != hf_daemon.cluster->view->number))
        return;
    char *problem = !submission       ? NULL
                    : *grant->refusal ? hf_format("%s", grant->refusal)
                    : submission->submitter->still_waits(id)
                        ? hf_submission_publish(id, submission->spec, submission->owner, grant, 0)
                        : hf_format("its client has left");
    if (problem)
        refuse(submission, problem);
    else if (submission)
        submission->published = true;
    if ((!submission || problem) && !*grant->refusal)
        send_claim(id, HF_MESSAGE(Claim, claim, ));
    free(problem);
}

static void drop_reservation(struct reservation *reservation)
{
    hf_list_remove(&reservation->link);
    hf_message_free(reservation->claim);
    hf_message_free(reservation->grant);
    free(reservation);
}

void hf_submissions_release(uint64_t id)
{
    HF_LIST_EACH (reservation, &reservations, struct reservation, link)
        if (reservation->id == id)
            drop_reservation(reservation);
    hf_scheduler_wake();
}

bool hf_submissions_have_reserved(uint64_t id)
{
    HF_LIST_EACH (reservation, &reservations, struct reservation, link)
        if (reservation->id == id)
            return true;
    return false;
}

/* Returns an unused job number, or 0 if there is none. Connected jobs name each other's processes by job number and
 * process id (proto/wire/connected.h). */
static uint32_t next_number(void)
{
    for (int tries = 0; tries < HF_JOB_NUMBERS; tries++) {
        last_number = last_number % (HF_JOB_NUMBERS - 1) + 1;
        if (!hf_job_numbered(last_number) && !hf_connected_is_remembered(last_number))
            return last_number;
    }
    return 0;
}

static void add_reservation(struct hf_list *list, uint64_t id, const Hf__Claim *claim, Hf__Grant *grant)
{
    struct reservation *reservation = hf_allocate(sizeof *reservation);
    *reservation = (struct reservation){.id = id, .claim = hf_message_copy(claim), .grant = grant};
    hf_list_append(list, &reservation->link);
}

Hf__Grant *hf_submissions_reserve(uint64_t id, const Hf__JobSpec *settings, uint32_t ranks)
{
    Hf__Grant *grant = hf_allot(settings, ranks, NULL);
    if (*grant->refusal) {
        hf_message_free(grant);
        return NULL;
    }
    grant->number = next_number();
    add_reservation(&reservations, id,
                    HF_MESSAGE(Claim, claim, .node = hf_daemon.self->id, .spec = (Hf__JobSpec *)settings), grant);
    return hf_message_copy(grant);
}

static void decide_on(uint64_t id, const Hf__Claim *claim)
{
    hf_submissions_release(id);
    if (!claim->spec)
        return;
    hf_scheduler_run();
    Hf__Grant *grant = hf_allot(claim->spec, claim->ranks, NULL);
    char *refusal = *grant->refusal ? NULL : hf_allot_check_names(claim->spec);
    if (!*grant->refusal && !refusal)
        refusal = hf_scheduler_admit(claim->spec, claim->uid, grant->ranks);
    grant->refusal = refusal ? refusal : grant->refusal;
    grant->view = claim->view;
    grant->number = *grant->refusal ? 0 : next_number();
    send_to(claim->node, id, HF_JOB_MESSAGE(GRANT, .grant = grant));
    if (*grant->refusal)
        hf_message_free(grant);
    else
        add_reservation(&reservations, id, claim, grant);
}

/* Checks whether this daemon has yet to learn of the end of `claim->finished[index]`, a job that the requester of slots
 * saw finish. Returns that job's scope if so, and otherwise NULL. */
static struct hf_scope *lagging_scope(const Hf__Claim *claim, size_t index)
{
    const struct hf_job *job = hf_job_find(claim->finished[index]);
    return job && !job->record->finished ? job->replica->scope : NULL;
}

static bool can_decide_on(const Hf__Claim *claim)
{
    for (size_t i = 0; i < claim->n_finished; i++)
        if (lagging_scope(claim, i) && hf_rounds_are_pending(lagging_scope(claim, i)))
            return false;
    return hf_jobs_replicas()->has_all;
}

void hf_submissions_advance(void)
{
    HF_LIST_EACH (submission, &submissions, struct submission, link)
        claim_slots(submission);
    HF_LIST_EACH (waiting, &deferred, struct reservation, link) {
        if (can_decide_on(waiting->claim)) {
            decide_on(waiting->id, waiting->claim);
            drop_reservation(waiting);
        }
    }
}

static void on_claim(uint64_t id, Hf__Claim *claim)
{
    struct hf_scope *whole = hf_daemon_cluster()->whole;
    if (claim->spec && claim->view != hf_daemon.cluster->view->number)
        return;
    if (whole->place) {
        hf_broadcast_send_after_facts(whole, hf_scope_parent(whole),
                                      HF_NODE_MESSAGE(JOB, .job = HF_JOB_MESSAGE(CLAIM, .job = id, .claim = claim)));
        return;
    }
    /* The request for slots may have overtaken the news that an earlier job finished, which travels along that job's
     * own tree. An acknowledgement round brings the news here, so that the job's slots count as free. */
    for (size_t i = 0; i < claim->n_finished; i++)
        if (lagging_scope(claim, i))
            hf_rounds_request(lagging_scope(claim, i));
    add_reservation(&deferred, id, claim, NULL);
    hf_submissions_advance();
}

bool hf_submissions_receive(const Hf__JobMessage *message)
{
    if (message->body_case == HF__JOB_MESSAGE__BODY_CLAIM)
        on_claim(message->job, message->claim);
    else if (message->body_case == HF__JOB_MESSAGE__BODY_GRANT)
        on_grant(message->job, message->grant);
    else
        return false;
    return true;
}

void hf_submissions_job_appeared(struct hf_job *job)
{
    struct submission *submission = find_submission(job->id);
    job->held_fd = submission ? submission->held_fd : -1;
    if (submission) {
        submission->held_fd = -1;
        drop_submission(submission);
    }
    hf_submissions_release(job->id);
    if (job->record->number && !hf_is_coordinator())
        last_number = job->record->number;
}

void hf_submissions_view_changed(void)
{
    HF_LIST_EACH (waiting, &deferred, struct reservation, link)
        drop_reservation(waiting);
    HF_LIST_EACH (reservation, &reservations, struct reservation, link)
        if (!hf_view_has(hf_daemon.cluster->view, reservation->claim->node) ||
            hf_cluster_has_returned(hf_daemon.cluster))
            drop_reservation(reservation);
    /* Skip some job numbers, since a coordinator that is now absent may have given out the next ones. */
    last_number += hf_daemon.cluster->view->absent_count ? SKIPPED_NUMBERS : 0;
    HF_LIST_EACH (submission, &submissions, struct submission, link)
        claim_slots(submission);
}

void hf_submissions_job_finished(const struct hf_job *job)
{
    finished_jobs[finished_count++ % FINISHED_JOBS_NAMED] = job->id;
}

void hf_submissions_tick(void)
{
    hf_submissions_advance();
    const struct hf_cluster *cluster = hf_daemon.cluster;
    uint64_t limit_ms = HF_MAX(ANSWER_TIMEOUTS * cluster->settings.node_timeout_ms, SHORTEST_ANSWER_LIMIT_MS);
    HF_LIST_EACH (submission, &submissions, struct submission, link) {
        if (submission->published || (submission->waited_ms += hf_cluster_tick_ms(cluster)) < limit_ms)
            continue;
        /* Send an empty request, which makes the coordinator free any slots that it granted the job in an earlier
         * view. */
        send_claim(submission->id, HF_MESSAGE(Claim, claim, ));
        refuse(submission, cluster->standing == HF_RUNNING  ? "the cluster did not answer"
                           : cluster->standing == HF_PAUSED ? "this node is cut off from its cluster"
                                                            : "the cluster has not formed");
    }
}

void hf_submissions_each_grant(void (*visit)(void *data, const Hf__Claim *claim, const Hf__Grant *grant), void *data)
{
    HF_LIST_EACH (reservation, &reservations, struct reservation, link)
        visit(data, reservation->claim, reservation->grant);
}

static void serialize_reservation(struct hf_archive *archive, struct reservation *reservation)
{
    HF_ARCHIVE(archive, reservation->id);
    HF_ARCHIVE_MESSAGE(archive, reservation->claim, claim);
    HF_ARCHIVE_MESSAGE(archive, reservation->grant, grant);
}

void hf_submissions_serialize(struct hf_archive *archive, const struct hf_submitter *submitter)
{
    HF_ARCHIVE(archive, last_number, finished_count);
    HF_ARCHIVE_RAW(archive, finished_jobs);
    HF_ARCHIVE_LIST (archive, submission, submissions, struct submission, link) {
        submission->submitter = submitter;
        HF_ARCHIVE(archive, submission->id, submission->waited_ms, submission->claimed_view, submission->published);
        HF_ARCHIVE_MESSAGE(archive, submission->spec, job_spec);
        HF_ARCHIVE_MESSAGE(archive, submission->owner, owner);
        HF_ARCHIVE_FD(archive, submission->held_fd);
    }
    HF_ARCHIVE_LIST (archive, reservation, reservations, struct reservation, link)
        serialize_reservation(archive, reservation);
    HF_ARCHIVE_LIST (archive, reservation, deferred, struct reservation, link)
        serialize_reservation(archive, reservation);
}
