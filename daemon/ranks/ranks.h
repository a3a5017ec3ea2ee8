/* A job's ranks on this node, from their start until the job is over. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

/* Sets up those of the job's new processes, from id `first` on, that run on this node, and gives each a mailbox. The
 * processes are started later, once all of the job's daemons have recorded the launch. */
void hf_ranks_launch(struct hf_job *job, uint32_t first);
void hf_ranks_start(struct hf_job *job);

/* Reports that the rank could not be started. If it was spawned, the spawn fails. Otherwise the job ends with
 * `status`. */
void hf_ranks_never_ran(struct hf_rank *rank, uint32_t status, const char *reason);

void hf_ranks_exited(struct hf_rank *rank, int code, int signal_number);
void hf_ranks_signal(struct hf_job *job, int number);

/* Kills the job's ranks here, when the job ends or restarts. */
void hf_ranks_kill(struct hf_job *job);

/* Sends the signal to each rank that has not already been asked to end. */
void hf_ranks_ask_to_end(struct hf_job *job, int signal_number);

/* Sends the ranks the signal, to ask them to end, and kills those that remain after the job's grace period. */
void hf_ranks_cancel(struct hf_job *job, int signal_number);

/* Publishes the fact `drained`, which says that this node is done with the job, if all of these hold: the ranks here
 * and the processes that they left running have exited, the sink has acknowledged their output, and their checkpoints
 * are on disk. */
void hf_ranks_check_drained(struct hf_job *job);

/* The first kills, and the second frees, this node's ranks among the `count` processes from id `first` on. If `cause`
 * is set, a killed rank is reported as failed with that text. */
void hf_ranks_kill_some(struct hf_job *job, uint32_t first, uint32_t count, const char *cause);
void hf_ranks_forget_some(struct hf_job *job, uint32_t first, uint32_t count);

/* These notify the ranks of deaths that the job survives, of an agreement's result, and of a job request's answer. */
void hf_ranks_tell_lost(struct hf_job *job, struct hf_runs group, bool with_node);
void hf_ranks_decided(struct hf_job *job, const Hf__Vote *decision);
void hf_ranks_answer(struct hf_job *job, const Hf__Decision *decision);

/* For a restart: frees the ranks, which have all exited, and their control block. Their output is kept until the sink
 * has acknowledged it. */
void hf_ranks_forget(struct hf_job *job);

void hf_ranks_release(struct hf_job *job);

void hf_ranks_serialize_timers(struct hf_archive *archive, struct hf_job *job);
