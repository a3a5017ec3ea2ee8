/* A job's life on this daemon: it appears, finishes, is kept for a while, and is forgotten. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* `listener` is called when a job has appeared, and when it has finished. Setting one is optional. */
void hf_lifecycle_listen(void (*listener)(struct hf_job *job));

void hf_lifecycle_appeared(struct hf_job *job);
void hf_lifecycle_finished(struct hf_job *job);

/* Recounts the memory that a finished job takes. Call when more of the job's output arrives, since a daemon that joins
 * late gets a job's output after its record. */
void hf_lifecycle_count_output(struct hf_job *job);

/* Frees the job. */
void hf_lifecycle_forgotten(struct hf_job *job);

/* These tell all daemons to forget finished jobs: the first when too many are kept, the second when memory is short. */
void hf_lifecycle_forget_surplus(void);
void hf_lifecycle_forget_for_memory(void);

/* For all jobs. Load it after their records. */
void hf_lifecycle_serialize(struct hf_archive *archive);
