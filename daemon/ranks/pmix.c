#include "daemon/ranks/pmix.h"

#include <stdlib.h>

#include "daemon/ranks/finalize.h"
#include "daemon/ranks/rank.h"

#define NOTICE(CASE, ...) HF_MESSAGE(PmixNotice, pmix_notice, .body_case = HF__PMIX_NOTICE__BODY_##CASE, __VA_ARGS__)

enum { HELD_BYTE_LIMIT = 256 * HF_MIB };

struct hf_job_pmix {
    struct hf_stream *stream;
    pid_t server;
    bool had_server;     /* a server has connected since the last restart */
    Hf__PmixNote **held; /* messages from other PMIx servers, kept until this node's server connects */
    size_t held_count, held_bytes;
};

static struct hf_job_pmix *pmix_of(struct hf_job *job)
{
    if (!job->pmix)
        job->pmix = hf_allocate(sizeof *job->pmix);
    return job->pmix;
}

void hf_pmix_receive(struct hf_job *job, const Hf__PmixNote *note)
{
    if (job->record->finished || note->restarts < job->record->restarts)
        return;
    struct hf_job_pmix *pmix = pmix_of(job);
    if (pmix->stream && note->restarts == job->record->restarts)
        hf_stream_send(pmix->stream, NOTICE(NOTE, .note = (Hf__PmixNote *)note));
    else if ((pmix->held_bytes += note->data.len + sizeof *note) <= HELD_BYTE_LIMIT)
        *HF_APPEND(pmix->held, pmix->held_count) = hf_message_copy(note);
    else if (!job->record->ending)
        hf_job_end(job, 1, "too much PMIx data waits for a server that has not started", 0);
}

void hf_pmix_tell_lost(struct hf_job *job, struct hf_runs lost)
{
    const Hf__Record *record = job->record;
    if (!job->pmix || !job->pmix->stream)
        return;
    Hf__PmixLost *notice = HF_MESSAGE(PmixLost, pmix_lost, );
    HF_RUNS_EACH (run, lost)
        for (uint32_t id = run.first; id < run.end && id - record->world_first < record->world_size; id++)
            *HF_APPEND(notice->ranks, notice->n_ranks) = id - record->world_first;
    hf_stream_send(job->pmix->stream, NOTICE(LOST, .lost = notice));
    free(notice->ranks);
}

static void send_note(struct hf_job *job, const Hf__PmixNote *given)
{
    Hf__PmixNote note = *given;
    note.n_to = 0;
    note.from = hf_daemon.self->id;
    note.restarts = job->record->restarts;
    for (size_t i = 0; i < given->n_to; i++)
        hf_job_send(job, given->to[i], HF_JOB_MESSAGE(PMIX, .pmix = &note));
}

static void note_finalized(struct hf_job *job, uint32_t number)
{
    struct hf_rank *rank =
        number < job->record->world_size ? hf_rank_find(job, job->record->world_first + number) : NULL;
    if (rank && !rank->exited)
        hf_finalize_announce(rank);
}

static void on_request(void *owner, const void *message)
{
    struct hf_job *job = owner;
    const Hf__PmixRequest *request = message;
    switch (request->body_case) {
    case HF__PMIX_REQUEST__BODY_CONNECTED:
        if (!job->record->uses_mpi)
            hf_job_publish(job, HF_JOB_FACT(USES_MPI, .uses_mpi = HF_EMPTY));
        break;
    case HF__PMIX_REQUEST__BODY_FINALIZED:
        note_finalized(job, request->finalized);
        break;
    case HF__PMIX_REQUEST__BODY_ABORT:
        if (!job->record->ending && !job->record->restarting)
            hf_job_end(job, HF_MAX((uint32_t)request->abort->code & 0xff, 1), request->abort->reason, 0);
        break;
    case HF__PMIX_REQUEST__BODY_NOTE:
        send_note(job, request->note);
        break;
    default:
        break;
    }
}

static void disconnect(struct hf_job_pmix *pmix)
{
    if (pmix->stream)
        hf_stream_close(pmix->stream);
    pmix->stream = NULL;
}

static void on_ended(void *owner, HF_UNUSED const char *problem)
{
    struct hf_job *job = owner;
    disconnect(job->pmix);
    for (uint32_t mailbox = 0; job->pmix->had_server && mailbox < job->rank_count; mailbox++)
        if (!job->ranks[mailbox]->exited && !job->ranks[mailbox]->finalized && !job->ranks[mailbox]->cancelled)
            hf_rank_kill(job->ranks[mailbox], "the PMIx server of its node ended");
}

static const struct hf_stream_handler handler = {&hf__pmix_request__descriptor, on_request, on_ended};

void hf_pmix_drain(struct hf_job *job)
{
    if (job->pmix && job->pmix->stream)
        hf_stream_drain(job->pmix->stream);
}

static void send_layout(struct hf_job *job)
{
    Hf__PmixLayout *layout =
        HF_NEW_MESSAGE(PmixLayout, pmix_layout, .own_node = hf_daemon.self->id, .restarts = job->record->restarts,
                       .continues = job->spec->policy == HF__POLICY__POLICY_CONTINUE);
    const Hf__World *world = hf_job_proc(job, job->record->world_first).world;
    const Hf__Launch *launch = world->launch;
    for (size_t i = 0; i < launch->n_ends; i++)
        *HF_APPEND(layout->runs, layout->n_runs) = hf_message_copy(
            HF_MESSAGE(PmixRun, pmix_run, .node = launch->nodes[i], .name = (char *)hf_launch_node_name(launch, i),
                       .app = launch->apps[i], .count = launch->ends[i] - (i ? launch->ends[i - 1] : 0)));
    struct hf_runs lost = {0};
    HF_EACH_RUN (proc, job->record, world->first, world->first + world->size)
        if (proc.state->lost && layout->continues)
            hf_runs_add(&lost, proc.id, proc.count);
    layout->universe_size = job->record->universe_size;
    hf_stream_send(job->pmix->stream, NOTICE(LAYOUT, .layout = layout));
    hf_message_free(layout);
    if (lost.count)
        hf_pmix_tell_lost(job, lost);
    hf_runs_clear(&lost);
}

const char *hf_pmix_connect(struct hf_job *job, struct hf_stream *stream, pid_t server, bool starts_sequel)
{
    struct hf_job_pmix *pmix = pmix_of(job);
    if (pmix->had_server)
        return "this node has already had a PMIx server for the job";
    disconnect(pmix);
    struct hf_job_pmix before = *pmix;
    *pmix = (struct hf_job_pmix){.stream = stream, .server = starts_sequel ? 0 : server, .had_server = !starts_sequel};
    hf_stream_hand_over(stream, &handler, job);
    send_layout(job);
    for (size_t i = 0; i < before.held_count; i++) {
        hf_pmix_receive(job, before.held[i]);
        hf_message_free(before.held[i]);
    }
    free(before.held);
    return NULL;
}

pid_t hf_pmix_server(const struct hf_job *job)
{
    return job->pmix && job->pmix->stream ? job->pmix->server : 0;
}

void hf_pmix_release(struct hf_job *job)
{
    struct hf_job_pmix *pmix = job->pmix;
    if (!pmix)
        return;
    disconnect(pmix);
    pmix->had_server = false;
    if (!job->record->finished)
        return;
    while (pmix->held_count)
        hf_message_free(pmix->held[--pmix->held_count]);
    free(pmix->held);
    free(pmix);
    job->pmix = NULL;
}

void hf_pmix_serialize(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_OPTIONAL (archive, job->pmix) {
        struct hf_job_pmix *pmix = job->pmix;
        HF_ARCHIVE(archive, pmix->server, pmix->had_server, pmix->held_bytes);
        HF_ARCHIVE_MESSAGES(archive, pmix->held, pmix->held_count, pmix_note);
        hf_stream_serialize(archive, &pmix->stream, hf_daemon.loop, &handler, job);
    }
}
