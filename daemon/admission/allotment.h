/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator knows the first. */
#pragma once

#include "daemon/job/job.h"

/* Returns, for each member of the view, how many slots `job` may use there: those that no other job has. The caller
 * frees the array. */
struct hf_node_room *hf_rooms_for(const struct hf_job *job);

/* Chooses the hosts and slots for a new job of `ranks` ranks, or for as many ranks as there are slots if `ranks` is 0.
 * The slots of the jobs in `gone`, which may be NULL, count as free. Returns a Grant, which the caller frees, with
 * either the hosts or the reason for a refusal. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks, const struct hf_map *gone);

/* Whether the job would get its slots if no other had any. */
bool hf_allot_is_possible(const Hf__JobSpec *spec, uint32_t ranks);

/* Whether a preempted job could go on in free slots. On an idle cluster it always may, since waiting would not help. */
bool hf_allot_has_room_to_restart(const struct hf_job *job, const struct hf_map *gone);

/* These return NULL, or an error message that the caller frees. The first looks for names of nodes that do not exist.
 * The second looks for another job that uses the checkpoint directory. The directory's file lock is not enough: it is
 * released if the node that holds it dies, and the job may outlive that node. */
char *hf_allot_check_names(const Hf__JobSpec *spec);
char *hf_allot_check_directory(const char *path);

uint64_t hf_slots_free(void);

/* The most slots that the job could have if no other ran. With `ever`, drained and down nodes count too. */
uint64_t hf_slots_on_offer(const Hf__JobSpec *spec, bool ever);

/* The slots granted to the user's jobs that do not come from the queue, and have no record yet. */
uint64_t hf_slots_reserved_by(uint32_t uid);
