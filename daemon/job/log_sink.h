/* A sink that appends to holdfast-JOB.log in the job's directory, off the loop. */
#pragma once

#include "daemon/job/job.h"

struct hf_sink *hf_log_sink_open(struct hf_job *job);

/* The file that the job has, or would have. The caller frees the text. */
char *hf_log_sink_path(const struct hf_job *job);

/* Whether any log has text that is not written yet. */
bool hf_log_sinks_busy(void);
