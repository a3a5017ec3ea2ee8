/* Builds this node's answer to a survey, from /proc, the control block and the ranks' progress threads. A user's
 * program can forge data in the control block and in its threads' answers, so this file limits the data's size, and the
 * code that uses the data validates it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/admin/admin.h"
#include "daemon/base/background.h"
#include "daemon/base/proc_fs.h"
#include "daemon/base/resources.h"
#include "daemon/checkpoint/checkpoint.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/data_links.h"
#include "daemon/ranks/inspector.h"
#include "daemon/ranks/window.h"
#include "proto/wire/stacks.h"

enum {
    RANK_PATIENCE_MS = 1000,
    /* Bounds the data from progress threads and windows, so that the answer fits in one message. */
    SURVEY_BYTES_LIMIT = 4 * HF_MIB,
};

struct sampling {
    uint64_t number, asker, job;
    bool is_routed;
    Hf__Survey *survey;
    size_t bytes;
    struct hf_map awaited;       /* the samples of ranks that have yet to answer, by process id */
    struct hf_map communicators; /* the communicators in `survey`, by context */
    struct hf_map stacks;
    struct hf_timer *timer;
};

static struct hf_map samplings;

static void finish(void *data)
{
    struct sampling *sampling = hf_map_remove(&samplings, ((struct sampling *)data)->number);
    const struct hf_job *job = hf_job_find(sampling->job);
    if (sampling->asker == hf_daemon.self->id)
        hf_survey_receive(sampling->asker, sampling->survey);
    else if (job && sampling->is_routed)
        hf_scope_route(job->replica->scope, sampling->asker, HF_NODE_MESSAGE(SURVEY, .survey = sampling->survey));
    else
        hf_cluster_send(hf_daemon_cluster(), sampling->asker, HF_NODE_MESSAGE(SURVEY, .survey = sampling->survey));
    hf_message_free(sampling->survey);
    hf_map_clear(&sampling->awaited);
    hf_map_clear(&sampling->communicators);
    hf_map_clear(&sampling->stacks);
    free(sampling);
    hf_background_end();
}

/* Stops waiting for the rank's answer. Returns the rank's sample, or NULL if no answer was awaited. */
static Hf__RankSample *stop_awaiting(struct sampling *sampling, const struct hf_rank *rank)
{
    Hf__RankSample *sample = sampling->job == rank->job->id ? hf_map_remove(&sampling->awaited, rank->id) : NULL;
    if (sample && !sampling->awaited.count)
        hf_timer_start(&sampling->timer, 0, finish, sampling);
    return sample;
}

static bool make_room_for(struct sampling *sampling, const void *message)
{
    size_t bytes = protobuf_c_message_get_packed_size(message);
    bool fits = sampling->bytes + bytes <= SURVEY_BYTES_LIMIT;
    sampling->bytes += fits ? bytes : 0;
    sampling->survey->partial |= !fits;
    return fits;
}

static void add_communicator(struct sampling *sampling, const Hf__Communicator *communicator)
{
    Hf__Survey *survey = sampling->survey;
    Hf__Communicator *known = hf_map_get(&sampling->communicators, communicator->context);
    if (known && !*known->name && *communicator->name && make_room_for(sampling, communicator))
        known->name = hf_format("%s", communicator->name);
    if (known) {
        known->collectives = HF_MAX(known->collectives, communicator->collectives);
        known->revoked |= communicator->revoked;
    } else if (make_room_for(sampling, communicator)) {
        known = *HF_APPEND(survey->communicators, survey->n_communicators) = hf_message_copy(communicator);
        hf_map_put(&sampling->communicators, known->context, known);
    }
}

static void add_stack(struct sampling *sampling, Hf__Stack stack, uint32_t proc)
{
    Hf__Survey *survey = sampling->survey;
    size_t known = survey->n_stacks;
    stack.n_processes = 1;
    stack.processes = &proc;
    size_t bytes = protobuf_c_message_get_packed_size(&stack.base);
    if ((survey->partial |= sampling->bytes + bytes > SURVEY_BYTES_LIMIT))
        return;
    hf_stacks_merge(&survey->stacks, &survey->n_stacks, &sampling->stacks, &stack);
    sampling->bytes += survey->n_stacks > known ? bytes : sizeof proc;
}

static Hf__MailboxNote *read_mailbox(const struct hf_rank *rank)
{
    struct hf_waiting waiting = hf_mailbox_of(rank)->waiting;
    uint64_t now_ns = hf_now_ns();
    if (!waiting.since_ns)
        return NULL;
    return HF_NEW_MESSAGE(MailboxNote, mailbox_note, .call = hf_format("%.*s", (int)sizeof waiting.call, waiting.call),
                          .kind = waiting.kind, .waited_ms = (now_ns - HF_MIN(now_ns, waiting.began_ns)) / 1000000,
                          .idle_ms = (now_ns - HF_MIN(now_ns, waiting.since_ns)) / 1000000,
                          .awaited =
                              HF_NEW_MESSAGE(Envelope, envelope, .context = waiting.context, .proc = waiting.proc,
                                             .tag = waiting.tag, .collective = waiting.collective));
}

void hf_sampling_take_answer(struct hf_rank *rank, const Hf__Inspection *answer)
{
    if (!answer) {
        HF_MAP_EACH (sampling, &samplings, struct sampling)
            stop_awaiting(sampling, rank);
        return;
    }
    Hf__Inspection inspection = *answer;
    struct sampling *sampling = hf_map_get(&samplings, inspection.number);
    Hf__RankSample *sample = sampling ? stop_awaiting(sampling, rank) : NULL;
    if (!sample)
        return;
    /* Read the mailbox again: the rank polled in order to answer, and that may have ended its wait. */
    if (inspection.in_call && !rank->gone) {
        hf_message_free(sample->note);
        sample->note = read_mailbox(rank);
    }
    for (size_t i = 0; i < inspection.n_communicators; i++)
        add_communicator(sampling, inspection.communicators[i]);
    for (size_t i = 0; i < inspection.n_stacks; i++)
        add_stack(sampling, *inspection.stacks[i], rank->id);
    inspection.n_communicators = inspection.n_stacks = 0;
    sampling->survey->partial |= inspection.partial;
    if (make_room_for(sampling, &inspection))
        sample->inspection = hf_message_copy(&inspection);
}

static void read_process(const struct hf_rank *rank, Hf__RankSample *sample)
{
    sample->pid = (uint32_t)(rank->pid > 0 ? rank->pid : rank->child);
    if (!sample->pid || rank->exited || rank->gone)
        return;
    struct hf_process_usage usage = hf_proc_fs_usage((pid_t)sample->pid);
    sample->stopped = usage.stopped;
    sample->threads = usage.threads;
    sample->cpu_ms = usage.cpu_ms;
    sample->resident_bytes = usage.resident_bytes;
}

bool hf_sampling_is_stopped(const struct hf_rank *rank)
{
    Hf__RankSample *sample = HF_MESSAGE(RankSample, rank_sample, );
    read_process(rank, sample);
    return sample->stopped;
}

static void sample_rank(struct sampling *sampling, struct hf_rank *rank, const Hf__Inquiry *inquiry)
{
    Hf__RankSample *sample = HF_NEW_MESSAGE(RankSample, rank_sample, .proc = rank->id, .initialized = rank->started);
    *HF_APPEND(sampling->survey->ranks, sampling->survey->n_ranks) = sample;
    read_process(rank, sample);
    if (!rank->started || rank->gone || hf_mailbox_of(rank)->may_exit)
        return;
    sample->note = read_mailbox(rank);
    bool needs_thread =
        inquiry->communicators || inquiry->waits || inquiry->stacks || (inquiry->windows && rank->job->windows.count);
    if (needs_thread && !sample->stopped && hf_inspector_ask(rank, inquiry))
        hf_map_put(&sampling->awaited, rank->id, sample);
}

/* Lists the processes that hold or wait for the lock on the window's member `index`. Returns NULL if there are none. */
static Hf__LockSample *sample_lock(const struct hf_window *window, size_t index)
{
    _Atomic uint64_t *claims = hf_locks_claims(hf_locks_at(window->memory, window->size, index), window->size);
    Hf__LockSample lock = *HF_MESSAGE(LockSample, lock_sample, .target = window->members[index].proc);
    for (size_t run = 0; run < window->n_group; run += 2) {
        for (uint32_t proc = window->group[run]; proc < window->group[run] + window->group[run + 1]; proc++) {
            uint64_t claim = *claims++;
            if (claim & HF_CLAIM_HELD)
                *HF_APPEND(lock.holders, lock.n_holders) = proc;
            else if (claim)
                *HF_APPEND(lock.waiters, lock.n_waiters) = proc;
            lock.exclusive |= claim & HF_CLAIM_HELD && claim & HF_CLAIM_EXCLUSIVE;
        }
    }
    return lock.n_holders || lock.n_waiters ? hf_duplicate(&lock, sizeof lock) : NULL;
}

static void sample_window(struct sampling *sampling, const struct hf_window *window)
{
    /* Ranks keep the memory of a freed window, and use it for their next. */
    uint64_t context = 0;
    for (size_t i = 0; i < window->member_count && !context; i++)
        if (window->members[i].state == HF_WINDOW_OPEN)
            context = hf_locks_at(window->memory, window->size, i)->context;
    if (!context)
        return;
    Hf__WindowSample *sample = HF_NEW_MESSAGE(
        WindowSample, window_sample, .context = context, .flavor = window->flavor, .bytes = window->bytes,
        .n_group = window->n_group, .group = hf_duplicate(window->group, window->n_group * sizeof *window->group));
    for (size_t i = 0; i < window->member_count; i++) {
        Hf__LockSample *lock = window->members[i].state == HF_WINDOW_OPEN ? sample_lock(window, i) : NULL;
        if (lock)
            *HF_APPEND(sample->locks, sample->n_locks) = lock;
    }
    if (make_room_for(sampling, sample))
        *HF_APPEND(sampling->survey->windows, sampling->survey->n_windows) = sample;
    else
        hf_message_free(sample);
}

void hf_sampling_start(uint64_t asker, const Hf__Inquiry *inquiry)
{
    struct sampling *sampling = hf_allocate(sizeof *sampling);
    *sampling = (struct sampling){.number = hf_random_id(),
                                  .asker = asker,
                                  .job = inquiry->job,
                                  .is_routed = inquiry->is_routed,
                                  .survey = HF_NEW_MESSAGE(Survey, survey, .number = inquiry->number)};
    hf_background_begin();
    hf_map_put(&samplings, sampling->number, sampling);
    Hf__Inquiry for_ranks = *inquiry;
    for_ranks.number = sampling->number;
    struct hf_job *job = hf_job_find(inquiry->job);
    struct hf_procs receivers = {0};
    if (job && inquiry->waits)
        hf_data_links_list_in_flight(job, &receivers);
    char *storage_problem = job ? hf_checkpoints_storage_problem(job) : NULL;
    if (storage_problem)
        sampling->survey->storage_problem = storage_problem;
    sampling->survey->sending_to = receivers.ids;
    sampling->survey->n_sending_to = receivers.count;
    for (uint32_t mailbox = 0; job && mailbox < job->rank_count; mailbox++)
        sample_rank(sampling, job->ranks[mailbox], &for_ranks);
    if (job && inquiry->windows)
        HF_MAP_EACH (window, &job->windows, struct hf_window)
            if (!sampling->survey->partial)
                sample_window(sampling, window);
    hf_timer_start(&sampling->timer, sampling->awaited.count ? RANK_PATIENCE_MS : 0, finish, sampling);
}
