/* Warns a job's user of a lasting condition only once. */
#pragma once

#include "daemon/job/job.h"

/* Publishes `text`, unless the job has had a warning that began with `topic`. */
void hf_warn_once(struct hf_job *job, const char *topic, const char *text);
