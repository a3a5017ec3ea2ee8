/* The membership protocol, which decides who is in the cluster, and whether this daemon's ranks may keep running.
 *
 * One member at a time is the leader, and any other can take over. The leader sends heartbeats down a tree, and acks
 * come back. When a quorum has acknowledged a heartbeat, the next heartbeat grants leases. The heartbeats also carry
 * the Paxos rounds that choose the next view. A live member is not evicted until a node timeout after the last ack that
 * could have renewed its lease, so by then its lease has run out and its ranks are paused. docs/failures.md has the
 * rules, and tests/sim/ checks them. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

struct hf_membership *hf_membership_new(struct hf_cluster *cluster);
void hf_membership_free(struct hf_membership *membership);

void hf_membership_found(struct hf_membership *membership, struct hf_view *view);
void hf_membership_join(struct hf_membership *membership, const Hf__Member *self, uint64_t member);
void hf_membership_leave(struct hf_membership *membership, Hf__Death__Cause cause);
void hf_membership_dismiss(struct hf_membership *membership, uint64_t node);
void hf_membership_declare_dead(struct hf_membership *membership, uint64_t node, bool force);
void hf_membership_time_passed(struct hf_membership *membership, uint64_t before_ms);
void hf_membership_tick(struct hf_membership *membership);
void hf_membership_refused(struct hf_membership *membership, uint64_t node, bool after_close);

/* Handles an incoming packet of any kind. Returns whether the caller should pass it on to the sender's channel. */
bool hf_membership_receive(struct hf_membership *membership, uint64_t from, const Hf__Packet *packet);

/* Stamps the packet with this daemon's view number, and sends it. */
void hf_membership_transmit(struct hf_membership *membership, uint64_t to, Hf__Packet *packet, bool repeat);

/* Notes that `node` has not answered since `since_ms`. After too long, the link is reported to the leader as broken. */
void hf_membership_awaiting(struct hf_membership *membership, uint64_t node, uint64_t since_ms);

/* Sends the heartbeats and acks that are due, and takes over from a silent leader. Call after each batch of events.
 * Returns whether this daemon is forming, running, paused or out of the cluster, and sets `reason` to a text for the
 * user. */
enum hf_standing hf_membership_settle(struct hf_membership *membership, const char **reason);

/* The newest view that this daemon knows to be chosen. */
struct hf_view *hf_membership_view(const struct hf_membership *membership);

/* Whether this daemon has been absent from the view at any time since this function was last called. */
bool hf_membership_take_return(struct hf_membership *membership);

uint64_t hf_leader_unanswered_ms(const struct hf_membership *membership, uint64_t id);

const char *hf_membership_verdict_on(const struct hf_membership *membership, uint64_t id);

/* The daemon with this serial number if it has recently left the cluster, or else NULL. */
const Hf__FormerMember *hf_membership_former(const struct hf_membership *membership, uint32_t serial);

/* Whether this daemon is the leader, which sends the heartbeats and decides whether a silent member is evicted or
 * waited for. */
bool hf_membership_leads(const struct hf_membership *membership);

void hf_membership_serialize(struct hf_archive *archive, struct hf_membership *membership);
