/* Admits a job: takes it from a client's request to its `created` fact.
 *
 * On a standing cluster the coordinator hands out the slots, so submissions that race on different nodes never get the
 * same ones. It keeps granted slots reserved until it has the job's record. The submitter's daemon publishes the job,
 * so no change of coordinator can start it twice.
 *
 * A *claim* is a request for slots. It goes up the view's tree, and names the last jobs that its sender saw finish. The
 * coordinator catches up on those jobs before it answers, so the slots of a job that the user has seen end count as
 * free. A claim or a grant is valid only in the view in which it was made. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

struct hf_submitter {
    bool (*still_waits)(uint64_t job);
    void (*refused)(uint64_t job, const char *reason);
};

/* Submits a job. Returns the id that it will have, or 0 and a `*problem` that the caller frees. If the job is refused
 * after this call returns, `submitter->refused` is called. Takes ownership of `held_fd`, the lock on the checkpoint
 * directory or -1, and keeps it open until the job ends. */
uint64_t hf_submit(const Hf__JobSpec *spec, const Hf__Owner *owner, int held_fd, const struct hf_submitter *submitter,
                   char **problem);

/* For the coordinator's queue: reserves slots until the job appears or they are released. Returns a copy of the grant,
 * which the caller frees, or NULL. */
Hf__Grant *hf_submissions_reserve(uint64_t id, const Hf__JobSpec *settings, uint32_t ranks);
void hf_submissions_release(uint64_t id);
bool hf_submissions_have_reserved(uint64_t id);

/* Publishes a job that has been granted slots. The daemon `sink` takes its output; 0 stands for this one. Returns NULL,
 * or an error message that the caller frees. */
char *hf_submission_publish(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner, const Hf__Grant *grant,
                            uint64_t sink);

/* Handles a request for slots, or the coordinator's answer to one. Returns false for any other message. */
bool hf_submissions_receive(const Hf__JobMessage *message);

/* Sends or answers the requests for slots that had to wait until this daemon had caught up with the others. */
void hf_submissions_advance(void);

void hf_submissions_job_appeared(struct hf_job *job);
void hf_submissions_job_finished(const struct hf_job *job);
void hf_submissions_view_changed(void);
void hf_submissions_tick(void);

/* Calls `visit` for each grant of slots to a job that has no record yet. Only the coordinator has such grants. */
void hf_submissions_each_grant(void (*visit)(void *data, const Hf__Claim *claim, const Hf__Grant *grant), void *data);

void hf_submissions_serialize(struct hf_archive *archive, const struct hf_submitter *submitter);
