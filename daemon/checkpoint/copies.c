#include "daemon/checkpoint/copies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/resources.h"
#include "daemon/checkpoint/bulk.h"
#include "daemon/net/network.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

/* Attempts are a third of a node timeout apart, so a dead source is evicted well before the last attempt. */
enum { FETCH_ATTEMPTS = 9, RETRIES_PER_TIMEOUT = 3 };

#define KIND(NAME) HF__PART_NOTE__KIND__##NAME

static void send_note(const struct hf_job *job, uint64_t to, Hf__PartNote__Kind kind, struct hf_bulk_label label,
                      const char *problem)
{
    Hf__PartNote *note = HF_MESSAGE(PartNote, part_note, .kind = kind, .id = label.id, .rank = (uint32_t)label.rank,
                                    .problem = (char *)problem, .restarts = job->record->restarts,
                                    .port = kind == KIND(WANT) ? hf_bulk_port() : 0);
    hf_job_send(job, to, HF_JOB_MESSAGE(PART, .part = note));
}

static struct hf_bulk_label label_of(const struct hf_job *job, const struct hf_part *part)
{
    return (struct hf_bulk_label){job->id, part->id, part->rank};
}

static struct hf_copy *copy_on(struct hf_part *part, uint64_t node)
{
    for (size_t i = 0; i < part->copy_count; i++)
        if (part->copies[i].node == node)
            return &part->copies[i];
    return NULL;
}

void hf_copies_spread(struct hf_job *job, struct hf_part *part)
{
    size_t kept = 0, wanted = hf_store_copies_wanted(job);
    for (size_t i = 0; i < part->copy_count; i++)
        if ((part->copies[i].made ? hf_view_has : hf_view_is_present)(hf_daemon.cluster->view, part->copies[i].node))
            part->copies[kept++] = part->copies[i];
    part->copy_count = kept;
    for (size_t steps = 0; part->copy_count < wanted; steps++) {
        uint64_t node = hf_store_host_after(job, hf_daemon.self->id, steps);
        if (copy_on(part, node))
            continue;
        part->copies[part->copy_count++] = (struct hf_copy){node, node == hf_daemon.self->id};
        if (node != hf_daemon.self->id)
            send_note(job, node, KIND(COPY), label_of(job, part), NULL);
    }
}

/* Ends a fetch that has succeeded or failed, and tells those who wait for it. */
static void conclude(struct hf_job *job, struct hf_part *part)
{
    part->source = part->retry_at_ms = 0;
    if (part->origin) {
        send_note(job, part->origin, KIND(COPIED), label_of(job, part), part->problem);
    } else if (!part->problem) {
        Hf__PartNote *note = HF_MESSAGE(PartNote, part_note, .id = part->id, .rank = part->rank);
        hf_job_publish(job, HF_JOB_FACT(HELD, .held = note));
    }
    HF_CRASH_POINT("part.copy_made");
    hf_store_wake(job);
}

static void fail(struct hf_job *job, struct hf_part *part, const char *cause)
{
    part->problem = hf_format("%s cannot get a copy: %s", hf_daemon.self->name, cause);
    conclude(job, part);
}

static void on_received(struct hf_bulk_label label, int fd, int cause);

static void ask_for(struct hf_job *job, struct hf_part *part)
{
    const Hf__Version *version = hf_version_by_id(job->record, part->id);
    part->retry_at_ms = 0;
    part->source = part->origin;
    if (!part->origin && version && !(part->source = hf_version_holder(version, part->rank, part->attempts % 2)))
        part->source = hf_version_holder(version, part->rank, 0);
    if (!hf_view_has(hf_daemon.cluster->view, part->source))
        fail(job, part, "every node that held one has been lost");
    else if (!hf_bulk_listen(on_received))
        fail(job, part, strerror(errno));
    else
        send_note(job, part->source, KIND(WANT), label_of(job, part), NULL);
}

static void retry_later(struct hf_job *job, struct hf_part *part, const char *cause)
{
    if (part->retry_at_ms)
        return;
    if (++part->attempts < FETCH_ATTEMPTS)
        part->retry_at_ms = hf_now_ms() + hf_daemon.cluster->settings.node_timeout_ms / RETRIES_PER_TIMEOUT;
    else
        fail(job, part, cause);
}

static void on_received(struct hf_bulk_label label, int fd, int cause)
{
    struct hf_job *job = hf_job_find(label.job);
    struct hf_part *part = job ? hf_part_find(job, label.id, (uint32_t)label.rank) : NULL;
    if (!part || !part->source) {
        hf_close_later(fd);
    } else if (fd >= 0 && !hf_descriptor_fits(fd, HF_FOR_JOBS)) {
        hf_close_later(fd);
        fail(job, part, strerror(EMFILE));
    } else if (fd >= 0) {
        part->fd = fd;
        conclude(job, part);
    } else if (cause == ECONNRESET) {
        retry_later(job, part, strerror(cause));
    } else {
        fail(job, part, strerror(cause));
    }
}

struct hf_part *hf_copies_fetch(struct hf_job *job, uint64_t id, uint32_t rank, uint64_t origin)
{
    struct hf_part *part = hf_part_find(job, id, rank);
    if (!part) {
        part = hf_part_add(job, id, rank);
        part->origin = origin;
        ask_for(job, part);
    } else if (origin && part->origin == origin && !part->source) {
        /* The origin gave up on this copy while this node was absent, and now asks again. Repeat the answer. */
        conclude(job, part);
    } else if (part->origin && !origin) {
        /* The commit may not list a copy that was made late, to replace a lost one. Announce it with a fact. */
        part->origin = 0;
        if (part->fd >= 0)
            conclude(job, part);
    }
    return part;
}

static void on_unsent(struct hf_bulk_label label, uint64_t node, const char *problem)
{
    const struct hf_job *job = hf_job_find(label.job);
    if (job)
        send_note(job, node, KIND(UNSENT), label, problem);
}

void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note)
{
    struct hf_bulk_label label = {job->id, note->id, note->rank};
    struct hf_part *part = hf_part_find(job, note->id, note->rank);
    struct hf_copy *copy = part ? copy_on(part, from) : NULL;
    if (note->kind == KIND(COPY)) {
        if (!job->record->finished && note->restarts == job->record->restarts &&
            !hf_request_was_decided(job->record, note->id))
            hf_copies_fetch(job, note->id, note->rank, from);
    } else if (note->kind == KIND(WANT)) {
        if (part && part->fd >= 0)
            hf_bulk_send(label, part->fd, from, hf_network_address_of(from), (uint16_t)note->port, on_unsent);
        else
            on_unsent(label, from, "its holder has dropped it");
    } else if (note->kind == KIND(UNSENT) && part && part->source == from) {
        retry_later(job, part, note->problem);
    } else if (note->kind == KIND(COPIED) && copy) {
        copy->made = true;
        if (*note->problem && !part->problem)
            part->problem = hf_format("%s", note->problem);
        hf_store_wake(job);
    }
}

void hf_copies_view_changed(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        if (part->source && !(part->origin ? hf_view_has : hf_view_is_present)(hf_daemon.cluster->view, part->source))
            ask_for(job, part);
        else if (part->copy_count && !hf_request_was_decided(job->record, part->id))
            hf_copies_spread(job, part);
    }
}

void hf_checkpoints_tick(struct hf_job *job)
{
    if (!job->checkpoints || hf_daemon.cluster->standing != HF_RUNNING)
        return;
    uint64_t now_ms = hf_now_ms();
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link)
        if (part->retry_at_ms && part->retry_at_ms <= now_ms)
            ask_for(job, part);
}
