/* A job's live hosts and their slots in use, which hf_place updates as it assigns new processes to them. */
#pragma once

#include "daemon/place/placement.h"

struct hf_host {
    const Hf__Member *node;
    uint64_t slots, used;
    uint64_t room; /* the node's slots that other jobs do not use */
    uint32_t mailboxes, max_slots;
    bool drained;
};

struct hf_hosts {
    const struct hf_view *view;
    struct hf_host *all; /* in the order of the job's host list */
    size_t count;
    struct hf_map by_node;

    /* The hosts that can take a process of `app`, as a heap with the best first. */
    struct hf_host **candidates;
    size_t candidate_count;
    const Hf__App *app;
};

/* Fills `hosts` with all of the job's live hosts. Their counts of used slots start at 0; see hf_hosts_count_procs. */
void hf_hosts_init(struct hf_hosts *hosts, const struct hf_placing *placing);
void hf_hosts_clear(struct hf_hosts *hosts);

/* The job's live host with this name, or NULL. */
struct hf_host *hf_hosts_named(const struct hf_hosts *hosts, const char *name);

/* Counts the slots and mailboxes that the job's existing processes use on each host. */
void hf_hosts_count_procs(struct hf_hosts *hosts, const Hf__Record *record);

/* Counts `count` more processes on the host. Do not call it after hf_hosts_choose, whose heap it would not update. */
void hf_host_occupy(struct hf_host *host, uint32_t count);

/* Picks the host for one process of `app`, and counts the process there. Prefers the first host with a free slot. If no
 * host can take the process, returns NULL and sets `*problem` to a message that the caller frees. */
const struct hf_host *hf_hosts_choose(struct hf_hosts *hosts, const Hf__App *app, char **problem);
