/* Puts jobs in a standing cluster's queue, and says why they wait. scheduler.h takes them out. */
#pragma once

#include "daemon/database/entries.h"
#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* The administrator's rules for users other than root. The coordinator's `slots_per_user` applies. */
struct hf_queue_rules {
    bool forbids_oversubscription;
    uint32_t slots_per_user; /* 0 for no limit */
};

extern struct hf_queue_rules hf_queue_rules;

/* The functions that return text return NULL, or a reason that the caller frees. */

/* Checks a new job against the rules. */
char *hf_queue_check_rights(const Hf__JobSpec *spec, const Hf__Owner *owner);

/* On success it takes `*held_fd`, the lock on the checkpoint directory, and keeps that until hf_queue_forget. */
char *hf_queue_add(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner, int *held_fd);
void hf_queue_forget(uint64_t id);

/* Describes what keeps a job from starting however many slots come free. Such a job holds up no other.
 * `own_ranks` of its user's slots are the job's own. */
char *hf_queue_check_share(uint32_t uid, uint32_t ranks, uint32_t own_ranks); /* only the limit on a user's slots */
char *hf_queue_obstacle(const Hf__JobSpec *settings, uint32_t uid, uint32_t ranks, uint32_t own_ranks);

/* Returns an entry for a new job, which the caller frees. */
Hf__Entry *hf_entry_make(uint64_t id, const Hf__JobSpec *spec, const Hf__Owner *owner);

/* Fills in a job's name and command, which only its user and root may see. */
void hf_job_info_name(Hf__JobInfo *info, const Hf__JobSpec *spec);

void hf_queue_serialize(struct hf_archive *archive);
