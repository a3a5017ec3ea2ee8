/* What the daemons do for the TCP connections between ranks. No data passes through the daemons.
 *
 * They tell a rank where its peer listens. They keep a copy of each socket, so that when a rank dies its peers get all
 * that it had sent and then an end of file, at once. And if a connection breaks or stalls between two live ranks, they
 * kill the rank with the higher id. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_data_links_locate(struct hf_rank *asker, struct hf_proc proc);
void hf_data_links_locate_for(struct hf_job *job, const Hf__Endpoint *question);
void hf_data_links_answer_askers(struct hf_rank *rank);
void hf_data_links_located(struct hf_job *job, uint64_t node, const Hf__Endpoint *answer);

/* Takes ownership of `fd`, a copy of the rank's socket to `peer`. Does nothing if `fd` is -1, and closes it if the peer
 * is unknown (`peer.count` is 0). */
void hf_data_links_keep(struct hf_rank *rank, struct hf_proc peer, int fd);
void hf_data_links_end(struct hf_rank *rank);

void hf_data_links_report(struct hf_rank *rank, struct hf_proc peer, const char *cause);
void hf_data_links_dispute(struct hf_job *job, const Hf__Dispute *dispute);

void hf_data_links_tick(struct hf_job *job);

/* Resets the connections' stall timers, since stalls so far may be due to this node having been cut off. */
void hf_data_links_forgive(struct hf_job *job);
void hf_data_links_release(struct hf_job *job);

/* Adds to `receivers` each process that has not yet acknowledged all the TCP data from this node's ranks. */
void hf_data_links_list_in_flight(struct hf_job *job, struct hf_procs *receivers);
