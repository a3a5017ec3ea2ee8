/* The cluster's nodes by name: their slots, whether they are up, and whether they are drained. Private clusters have
 * this table too. Daemons pass changes along the view's tree, and the newest drain or resume of a node wins.
 *
 * Functions that return a `char *` return NULL on success, or else the reason for refusing, which the caller frees.
 * They do not check the requester's permissions. */
#pragma once

#include "daemon/protocol/cluster.h"
#include "proto/wire/archive.h"

enum { HF_DRAIN_REASON_LIMIT = 1024, HF_REMEMBERED_LOSSES = 100 };

enum hf_node_state { HF_NODE_UP, HF_NODE_DRAINED, HF_NODE_DOWN };

struct hf_node {
    Hf__Member *member; /* the node's latest daemon; holds the name and the slots */
    enum hf_node_state state;
    bool drained;            /* stays set while the node is down */
    bool evacuated;          /* drained, and to hold no checkpoints either */
    char *drain_reason;      /* the administrator's text, or empty */
    uint64_t drain_stamp_ms; /* wall-clock time of the last drain, resume or forget; the newest wins */
    char *down_because;      /* empty unless it is down */
    bool forgotten;          /* removed from listings; only the callbacks of hf_nodes_listen see it */
    uint32_t loss_count;     /* how often it went down other than by plan */
    uint64_t *loss_times_ms; /* the last of those, as a ring buffer of wall-clock times */
};

/* The nodes, sorted by name as by strverscmp. Indexes are valid until the event loop's next iteration. */
size_t hf_nodes_count(void);
const struct hf_node *hf_nodes_at(size_t index);

/* Finds a node by name, ignoring case. Returns NULL if the cluster has never had the node, or has forgotten it. */
const struct hf_node *hf_nodes_find(const char *name);

/* Counts the node's losses in the last `window_ms`, but none from before it was last drained or resumed. */
uint32_t hf_node_recent_losses(const struct hf_node *node, uint64_t window_ms);

/* Whether a member is to get no new ranks. */
bool hf_nodes_is_drained(const Hf__Member *member);

char *hf_nodes_drain(const char *name, const char *reason, bool evacuates);
char *hf_nodes_resume(const char *name);

/* Removes a node that is down from the listings. It is listed again, undrained, if a daemon of its name joins. */
char *hf_nodes_forget(const char *name);

/* Registers `listener`, to be called when a node is added, comes up, goes down, or is drained, resumed or forgotten. */
void hf_nodes_listen(void (*listener)(const struct hf_node *node));

/* hf_nodes_view_changed updates the table of nodes from a new view. hf_nodes_merge merges in a table from the daemon
 * `from`, or from the state file if `from` is 0. hf_nodes_export returns a copy of the table, which the caller
 * frees. */
void hf_nodes_view_changed(void);
void hf_nodes_merge(uint64_t from, const Hf__NodeTable *table);
Hf__NodeTable *hf_nodes_export(void);

/* hf_nodes_slots gives a member's slots, which an upgrade may have changed since the member joined.
 * hf_nodes_announce_upgrade tells all daemons of the new revision of `hf_daemon.self`. */
uint32_t hf_nodes_slots(const Hf__Member *member);
void hf_nodes_announce_upgrade(void);
void hf_nodes_serialize(struct hf_archive *archive);

/* As hf_nodes_find, for a host as users write it: also localhost, an address, and a name with or without its domain.
 * Returns NULL if several nodes match. */
const struct hf_node *hf_nodes_resolve(const char *host);
