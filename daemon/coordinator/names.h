/* The service names that a job's processes have published. The user's other jobs see them too. Every daemon holds them
 * all, so a look-up is local. */
#pragma once

#include "daemon/ranks/rank.h"

/* For a request to publish or unpublish. Returns why not, which the caller frees, or NULL. */
char *hf_names_refusal(const struct hf_job *job, const Hf__JobRequest *job_request);

/* The request must last as long as the job. */
void hf_names_apply(struct hf_job *job, const Hf__JobRequest *job_request);

void hf_names_look_up(struct hf_rank *rank, const char *name);
void hf_names_drop(struct hf_job *job);
