/* A job's ranks on this node, from their start until the job is over. */
#pragma once

#include "daemon/job/rank.h"

/* Starts those of a world's processes that belong here. */
void hf_ranks_launch(struct hf_job *job, const struct hf_world *world);

void hf_ranks_exited(struct hf_rank *rank, int code, int signal_number);
void hf_ranks_signal(struct hf_job *job, int number);

/* Kills them all: at once, or a grace period after the signal if there is one. */
void hf_ranks_end(struct hf_job *job, int signal_number);

void hf_ranks_tell_watchers(struct hf_job *job, const struct hf_proc *finalized);

/* Tells the cluster once they have all exited and their output has been taken. */
void hf_ranks_check_drained(struct hf_job *job);

void hf_ranks_release(struct hf_job *job);
