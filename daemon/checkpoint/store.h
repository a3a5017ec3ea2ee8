/* The parts of a job's checkpoints that this daemon holds. */
#pragma once

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/record/versions.h"
#include "proto/layout/checkpoint.h"

struct hf_part {
    struct hf_list link;
    uint64_t id;
    uint32_t rank, restarts;
    int fd;         /* -1 until it is here */
    char *problem;  /* why it, or one of its copies, could not be had */
    bool committed; /* the record has had its version */
    bool saved;     /* this daemon has seen to its being on disk */

    /* While it is being fetched. */
    uint64_t origin; /* the node that waits for this copy, if it is not committed yet */
    uint64_t source, retry_at_ms;
    unsigned attempts;

    /* On its rank's node, until it is committed. */
    struct hf_copy {
        uint64_t node;
        bool made;
    } copies[HF_COPY_LIMIT];
    size_t copy_count;
};

struct hf_checkpoints {
    struct hf_list parts;
    struct hf_map parts_by_key;
    uint64_t *hosts, hosts_view; /* the live ones, as of that view */
    size_t host_count;
    uint64_t decisions_followed; /* the versions from later ones have yet to be looked after */
    struct hf_procs waiting;     /* ranks here that were told `pending` */
    unsigned saves_running;
    uint64_t announced[16]; /* recent resumes from disk, which each rank that reads reports */
};

struct hf_checkpoints *hf_store_of(struct hf_job *job);

/* How many nodes should hold each part, and the host that comes `steps` after `node`. */
size_t hf_store_copies_wanted(struct hf_job *job);
uint64_t hf_store_host_after(struct hf_job *job, uint64_t node, size_t steps);

/* Tells the waiting ranks to ask again. */
void hf_store_wake(struct hf_job *job);

/* NULL if there is none. */
struct hf_part *hf_part_find(const struct hf_job *job, uint64_t id, uint32_t rank);

/* The live holder of a part that comes after `skipped` others, or 0. Those that are present come before the absent. */
uint64_t hf_holders_live(const struct hf_holders *holders, size_t skipped);
uint64_t hf_version_holder(const Hf__Version *version, uint32_t rank, size_t skipped);

/* The fewest live nodes that hold any of its parts. */
size_t hf_version_fewest_copies(const Hf__Version *version);

struct hf_part *hf_part_add(struct hf_job *job, uint64_t id, uint32_t rank);
void hf_part_drop(struct hf_job *job, struct hf_part *part);
