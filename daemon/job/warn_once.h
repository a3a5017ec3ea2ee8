/* Warns a job's user of a lasting condition only once. */
#pragma once

#include "daemon/job/job.h"

/* Sends the job's user the warning `text`, unless an earlier warning for the job began with the string `topic`. */
void hf_warn_once(struct hf_job *job, const char *topic, const char *text);
