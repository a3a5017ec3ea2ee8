/* How a standing daemon finds its cluster, or forms it with others.
 *
 * The daemon introduces itself to every daemon that it can reach. If one of them is a running member, it joins that
 * cluster. Otherwise they form one. The voters are the members of the newest view that any of them has saved or, if
 * none has, the seeds (--join). Once a majority of the voters is present, the one whose name sorts first proposes a
 * first view, made of those present. An incarnation accepts only one first view, and a view runs only when all its
 * members have accepted it, so of two proposals at most one succeeds. */
#pragma once

#include "daemon/cluster/calls.h"
#include "proto/wire/archive.h"

struct hf_forming_listener {
    /* Called when the daemon must restart as a new incarnation. If `for_good`, it must exit, as a restart would not
     * help. */
    void (*give_up)(const char *reason, bool for_good);
    /* These two replace this daemon's own settings with those of the cluster that it is entering. */
    void (*adopt_settings)(struct hf_cluster_settings settings);
    void (*adopt_patience)(bool waits_for_silent_nodes);
};

/* Starts looking for the cluster. Takes ownership of `last`, the view in the state file. `force` is --force. */
void hf_forming_start(const struct hf_endpoint *seeds, size_t seed_count, bool force, Hf__LastView *last,
                      const struct hf_forming_listener *listener);

/* Returns the current view in the state file's format. Call it only after the daemon has been a running member. The
 * result is valid until the next call. */
const Hf__LastView *hf_forming_last_view(void);

/* Why the cluster has not formed, or an empty text. */
const char *hf_forming_reason(void);

/* For a daemon that is in its cluster. After loading, pass NULL to hf_forming_start as the last view. */
void hf_forming_serialize(struct hf_archive *archive);
