/* Jobs of one user that have connected to each other; proto/wire/connected.h says how they name each other's processes.
 *
 * Every daemon has every job's record, so it answers for the other job itself. A rank that has met a job hears of each
 * of its processes that dies or finalizes, whatever either job's policy is. The policy of its own job is not applied:
 * only the calls that involve the dead fail. An agreement between jobs runs under HF_CONNECTED_TOPIC, in full names. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/connected.h"
#include "rank.pb-c.h"

/* No job has this id. */
enum { HF_CONNECTED_TOPIC = 1 };

/* The process that `job` knows by `id`, or NULL; and the reverse, which with a NULL `job` is its full name. */
struct hf_proc *hf_connected_resolve(const struct hf_job *job, uint32_t id);
uint32_t hf_connected_id_in(const struct hf_job *job, const struct hf_proc *proc);

enum hf_fate hf_connected_fate(const struct hf_proc *proc);

/* As hf_runs_valid, for a group that may have members in the jobs that this one has met. */
bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs);

void hf_connected_meet(struct hf_rank *rank, const Hf__Meet *request);
void hf_connected_note_met(struct hf_job *job, uint32_t number);

/* Whether a running job has met the one with that number, so that no other may have the number. */
bool hf_connected_is_remembered(uint32_t number);

/* Call when a process has finalized, has been lost or has exited. */
void hf_connected_proc_changed(const struct hf_proc *proc);

/* Passes a revoke on to the group's members in other jobs. */
void hf_connected_revoke(const struct hf_job *job, const Hf__Revoke *revoke);

/* Returns false for an agreement within the job. */
bool hf_connected_contribute(const struct hf_rank *rank, const Hf__Vote *vote);
void hf_connected_decided(const Hf__Vote *decision);
uint64_t hf_connected_find_proc(uint32_t name, enum hf_fate *fate);
