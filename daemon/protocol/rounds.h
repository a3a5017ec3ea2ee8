/* Acknowledgement rounds, which confirm that every member of a scope has the facts published so far.
 *
 * The coordinator sends a round down the scope's tree, and acknowledgements come back up. A daemon sends all the facts
 * that it has before it passes on a round or an acknowledgement. So when a round is complete, every present member has
 * the facts that the coordinator had at the round's start, and the coordinator has the facts that each member had when
 * it acknowledged. A member that acknowledges has installed the coordinator's view, so it accepts no more messages from
 * the daemons that this view evicts.
 *
 * A scope has one round at a time. A round normally runs whenever the tree changes. Others run on request, or so that
 * the fact log can be truncated. In each view the whole cluster's round runs first, since it tells the coordinator who
 * is in the other scopes. */
#pragma once

#include "daemon/protocol/scope.h"
#include "proto/wire/archive.h"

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

/* Abandons the round in progress, and normally asks for one on the new tree. `members` is a hash of the new tree's
 * daemons, which shows whether they have changed. */
void hf_rounds_tree_changed(struct hf_scope *scope, uint64_t members);

/* Makes hf_rounds_advance check this scope. Call when the scope's fact log has grown, since a long log needs a round
 * before it can be truncated. */
void hf_rounds_reconsider(struct hf_scope *scope);

/* Starts or acknowledges one round that is due, and returns false if there is none. Call it only after the queued
 * messages (`cluster->inbox`) have been delivered, so that this daemon's own facts are sent ahead of the round. */
bool hf_rounds_advance(struct hf_cluster *cluster);

void hf_rounds_serialize(struct hf_archive *archive, struct hf_rounds *rounds);
