/* Acknowledgement rounds, which answer the question "has every member of this scope got this?".
 *
 * The coordinator sends a round down the scope's tree, and acknowledgements come back up. A daemon sends all the facts
 * that it has before it passes on a round or an acknowledgement. When a round is complete, every member that is present
 * has the facts that the coordinator had at its start, and the coordinator has those that any member had when it
 * answered. A member that answers has the coordinator's view, and accepts no more messages from the daemons that this
 * view evicts.
 *
 * A scope has one round at a time. A new tree normally starts with a round. Others run on request, or so that the fact
 * log can be truncated. In each view the whole cluster's round runs first, since it tells the coordinator who is in the
 * other scopes. */
#pragma once

#include "daemon/protocol/scope.h"

struct hf_rounds *hf_rounds_new(struct hf_scope *scope);
void hf_rounds_free(struct hf_rounds *rounds);

/* At the coordinator: asks for a round that begins after this call, and returns its number. */
uint64_t hf_rounds_request(struct hf_scope *scope);

/* Whether round `number`, or a later one, has been completed on the present tree. */
bool hf_rounds_have_reached(const struct hf_scope *scope, uint64_t number);

/* At the coordinator: whether a round that was asked for has yet to be completed. */
bool hf_rounds_are_pending(const struct hf_scope *scope);

/* Whether this daemon is the coordinator, and a round has brought it all facts about earlier coordinators'
 * decisions. */
bool hf_rounds_have_gathered(const struct hf_scope *scope);

/* Whether this daemon has caught up on the facts that were published before it joined the scope, or while it was
 * absent. */
bool hf_rounds_have_informed(const struct hf_scope *scope);

/* Skips a scope's first round. Call it for a scope that was opened in the present view: there was no earlier
 * coordinator, so there are no earlier decisions to collect. */
void hf_rounds_begin_afresh(struct hf_scope *scope);

void hf_rounds_receive(struct hf_scope *scope, const Hf__Round *round);
void hf_rounds_receive_ack(struct hf_scope *scope, const Hf__Round *round);

/* `members` is a hash of the tree's daemons. */
void hf_rounds_tree_changed(struct hf_scope *scope, uint64_t members);

/* Call when the scope's log has grown, since that may make a round due. */
void hf_rounds_reconsider(struct hf_scope *scope);

/* Starts or answers the rounds that are due, and returns whether there was one. Call it only after the queued messages
 * (`cluster->inbox`) have been delivered, so that this daemon's own facts are sent ahead of the round. */
bool hf_rounds_advance(struct hf_cluster *cluster);
