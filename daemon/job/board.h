/* The daemon's side of a job's board. Its memory has no name, so nothing can be left behind. */
#pragma once

#include "daemon/job/rank.h"
#include "rank.pb-c.h"

/* Makes the board if need be, with a seat for each of the job's ranks here. Fails with errno. */
bool hf_board_prepare(struct hf_job *job, bool crowded);
void hf_board_release(struct hf_job *job);

/* For a seat that passes to a new process. Frees the rings to its last one. */
void hf_board_clear_seat(struct hf_job *job, uint32_t seat);

struct hf_seat *hf_board_seat(const struct hf_rank *rank);

/* The descriptors that go with a welcome. */
const int *hf_board_fds(const struct hf_job *job, size_t *count);

/* What does not fit on a rank's seat is held back until it has made room. */
void hf_board_post(struct hf_rank *rank, const Hf__Notice *notice);
void hf_board_flush(struct hf_rank *rank);

/* To the job's ranks here, or those of them in `group`. */
void hf_board_post_to_all(struct hf_job *job, const Hf__Notice *notice, const struct hf_runs *group);

void hf_board_wake_ranks(void);

/* Also sets the timer that stops the ranks (daemon/lease_timer.h), and continues those that it has stopped. */
void hf_board_renew_lease(struct hf_job *job);
void hf_board_continue_ranks(struct hf_job *job);
