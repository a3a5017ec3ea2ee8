/* Reads the description of a job from its snapshot on disk. */
#pragma once

#include "proto/wire/message.h"
#include "types.pb-c.h"

/* Returns the job of the newest snapshot in the checkpoint directory that can be read, and sets `*newest` to the
 * highest version there. Otherwise it returns NULL, and sets `*problem` unless there is no snapshot. The caller frees
 * both. */
Hf__JobSpec *hf_saved_job_read(const char *directory, uint64_t *newest, char **problem);
