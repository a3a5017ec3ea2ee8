/* Acknowledgement rounds, which answer the question "has every daemon got this?".
 *
 * The coordinator sends a round down the view's tree, and acknowledgements come back up. A daemon sends either only
 * after the facts that it has. So when a round is complete, every member that is present has the facts that the
 * coordinator had at its start, and the coordinator has those that any member had when it answered. A member that
 * answers has the coordinator's view, and accepts no more messages from the daemons that this view evicts.
 *
 * There is one round at a time. Each view begins with one, and others run on request, or to shorten the log. */
#pragma once

#include "daemon/protocol/cluster.h"

/* The caller frees the result with free(). */
struct hf_rounds *hf_rounds_new(void);

/* At the coordinator: asks for a round that begins after this call, and returns its number. */
uint64_t hf_rounds_request(struct hf_cluster *cluster);

/* Whether round `number`, or a later one, has been completed in the present view. */
bool hf_rounds_have_reached(const struct hf_cluster *cluster, uint64_t number);

/* Whether this daemon is the coordinator, and a round has brought it all facts about earlier coordinators'
 * decisions. */
bool hf_rounds_have_gathered(const struct hf_cluster *cluster);

/* Whether this daemon has been given the facts from before it joined, or last returned. */
bool hf_rounds_have_informed(const struct hf_cluster *cluster);

void hf_rounds_receive(struct hf_cluster *cluster, const Hf__Round *round);
void hf_rounds_receive_ack(struct hf_cluster *cluster, const Hf__Round *round);
void hf_rounds_view_changed(struct hf_cluster *cluster);

/* Starts or answers a round if one is due, and returns whether it did. Call when the inbox is empty, so that this
 * daemon's own facts are sent ahead of the round. */
bool hf_rounds_advance(struct hf_cluster *cluster);
