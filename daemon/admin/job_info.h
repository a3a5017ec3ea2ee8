/* Describes one job, for listings and the history. The caller frees each result. */
#pragma once

#include "daemon/database/entries.h"
#include "daemon/job/job.h"

/* Without `is_readable`, these leave out what only the job's user and root may see. */
Hf__JobInfo *hf_job_describe(const struct hf_job *job, bool is_readable);
Hf__JobInfo *hf_job_describe_queued(const Hf__Entry *entry, bool is_first, bool is_readable);
Hf__JobInfo *hf_job_info_copy(const Hf__JobInfo *info, bool is_readable);
