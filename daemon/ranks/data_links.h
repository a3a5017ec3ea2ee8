/* What the daemons do for the TCP connections between ranks. No data passes through the daemons.
 *
 * The daemons tell a rank where its peer listens. They keep a copy of each socket, so that when a rank dies, its peers
 * get all the data that it had sent, followed at once by an end of file. If a connection between two live ranks breaks
 * or stalls, the daemons kill the rank with the higher id. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

void hf_data_links_locate(struct hf_rank *asker, struct hf_proc proc);
void hf_data_links_locate_for(struct hf_job *job, const Hf__Endpoint *question);
void hf_data_links_answer_askers(struct hf_rank *rank);
void hf_data_links_located(struct hf_job *job, uint64_t node, const Hf__Endpoint *answer);

/* Keeps `fd`, a copy of the rank's socket to `peer`, and takes ownership of it. Does nothing if `fd` is -1. Closes `fd`
 * at once if the peer is unknown (`peer.count` is 0). */
void hf_data_links_keep(struct hf_rank *rank, struct hf_proc peer, int fd);
void hf_data_links_end(struct hf_rank *rank);

void hf_data_links_report(struct hf_rank *rank, struct hf_proc peer, const char *cause);
void hf_data_links_dispute(struct hf_job *job, const Hf__Dispute *dispute);

void hf_data_links_tick(struct hf_job *job);

/* Restarts the timing of stalled connections. Call when this node pauses or resumes, since a stall may then be due to
 * the node's being cut off, and not to a broken connection. */
void hf_data_links_forgive(struct hf_job *job);
void hf_data_links_release(struct hf_job *job);

/* Adds to `receivers` each process that has not yet acknowledged all the TCP data from this node's ranks. */
void hf_data_links_list_in_flight(struct hf_job *job, struct hf_procs *receivers);

void hf_data_links_serialize(struct hf_archive *archive, struct hf_job *job);
