/* The parts of a job's checkpoints that this daemon holds. */
#pragma once

#include "daemon/checkpoint/checkpoint.h"
#include "daemon/record/versions.h"
#include "proto/layout/checkpoint.h"

struct hf_part {
    struct hf_list link;
    uint64_t id;
    uint32_t rank, restarts;
    int fd;         /* the part's data, or -1 until it has arrived */
    char *problem;  /* why storing, fetching or copying the part failed, or NULL */
    bool committed; /* its version is, or has been, in the job's record */
    bool saved;     /* this daemon has started to write it to disk */

    /* Used while the part is being fetched. */
    uint64_t origin; /* the node that waits for this copy, if it is not committed yet */
    uint64_t source, retry_at_ms;
    unsigned attempts;

    /* The nodes chosen to hold the part. Used on its rank's node, until the part is committed. */
    struct hf_copy {
        uint64_t node;
        bool made;
    } copies[HF_COPY_LIMIT];
    size_t copy_count;
};

struct hf_checkpoints {
    struct hf_list parts;
    struct hf_map parts_by_key;
    uint64_t *hosts, hosts_tree; /* the nodes that can take copies, as of this tree of the job's scope */
    size_t host_count;
    uint64_t decisions_followed; /* versions committed by later decisions are yet to be copied and saved */
    struct hf_procs waiting;     /* ranks here that were told `pending` */
    unsigned saves_running;
    uint64_t announced[16]; /* recent resumes from disk, so that each is announced only once */
};

struct hf_checkpoints *hf_store_of(struct hf_job *job);

/* How many nodes should hold each part; and the node `steps` after `node` in the ring of the job's live nodes. */
size_t hf_store_copies_wanted(struct hf_job *job);
uint64_t hf_store_host_after(struct hf_job *job, uint64_t node, size_t steps);

/* Tells the waiting ranks to ask again. */
void hf_store_wake(struct hf_job *job);

/* NULL if there is none. */
struct hf_part *hf_part_find(const struct hf_job *job, uint64_t id, uint32_t rank);

/* A node that holds the part, after skipping `skipped` such nodes, or 0. Present nodes come before absent ones. */
uint64_t hf_holders_live(const struct hf_holders *holders, size_t skipped);
uint64_t hf_version_holder(const Hf__Version *version, uint32_t rank, size_t skipped);

/* The number of live copies of the version's least replicated part. */
size_t hf_version_fewest_copies(const Hf__Version *version);

struct hf_part *hf_part_add(struct hf_job *job, uint64_t id, uint32_t rank);
void hf_part_drop(struct hf_job *job, struct hf_part *part);
