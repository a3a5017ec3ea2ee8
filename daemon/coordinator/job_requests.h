/* What ranks ask of their job as a whole: spawns, repairs, names and commits. A request is a fact, so whichever daemon
 * is the coordinator can decide on it, and none goes missing when that daemon is lost. A spawn takes two decisions: one
 * launches it, and one answers it when each process has reached its daemon, has died, or has turned out not to be
 * runnable. */
#pragma once

#include "daemon/ranks/rank.h"

struct hf_job_request {
    struct hf_list link; /* while it has no answer */
    Hf__JobRequest *message;
    uint32_t first_proc, proc_count; /* launched for it */
    uint32_t arrived_count;          /* how many of those, from the first on, are no longer awaited */
    char *problem;                   /* why one could not run */
};

/* Accepts NULL. */
static inline bool hf_job_request_is_spawn(const struct hf_job_request *job_request)
{
    return job_request && job_request->message->body_case == HF__JOB_REQUEST__BODY_SPAWN;
}

/* From a rank on this node. */
void hf_job_requests_make(struct hf_rank *rank, const Hf__JobRequest *message);

void hf_job_requests_add(struct hf_job *job, const Hf__JobRequest *message);

/* `problem` is empty if the process runs. */
void hf_job_requests_arrived(struct hf_proc *proc, const char *problem);

/* NULL if no request can be decided yet. The caller frees the message. */
Hf__Decision *hf_job_requests_decide(struct hf_job *job);

/* Call when the decision is published. */
void hf_job_requests_note_decided(struct hf_job *job, const Hf__Decision *decision);

void hf_job_requests_apply(struct hf_job *job, const Hf__Decision *decision);
void hf_job_requests_answer(struct hf_job *job, const Hf__Answer *answer);

bool hf_job_request_was_decided(struct hf_job *job, uint64_t id);

/* For a commit whose version has been dropped. The first forgets the list of its parts, and the second all of it: the
 * request, the decision, the acknowledgement round and the confirmation. */
void hf_job_requests_abridge(struct hf_job *job, uint64_t id);
void hf_job_requests_forget(struct hf_job *job, uint64_t id);

/* For a restart: those that have no answer will get none. */
void hf_job_requests_drop(struct hf_job *job);
void hf_job_requests_free(struct hf_job *job);
