/* The checkpoints that the daemons hold in memory. A call waits only for the daemons, which answer or are evicted, and
 * for their disks. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"

struct hf_stored_part {
    uint64_t size;                   /* of its data */
    uint64_t holders[HF_COPY_LIMIT]; /* the nodes that have a copy, and then zeroes */
};

/* Hands the daemon the part in `fd`, and waits until other nodes have their copies. Fails with MPI_ERR_NO_MEM. */
int hf_daemon_store_part(uint64_t id, uint32_t rank, int fd, uint64_t holders[HF_COPY_LIMIT]);

struct hf_newest_version {
    uint64_t version, id; /* the version is 0 if this job has committed none */
    uint32_t ranks;
    uint64_t part_size; /* of the rank that was asked about */
    bool complete;      /* a live node holds each part */
};

struct hf_newest_version hf_daemon_find_checkpoint(const char *name, uint32_t rank);

/* Returns the part's descriptor, or -1. `*problem`, which the caller frees, is empty unless the daemons lack it. */
int hf_daemon_open_part(uint64_t id, uint32_t rank, uint32_t *ranks, char **problem);

/* Has the user told that the job resumes from this version on disk. */
void hf_daemon_announce_restore(const char *name, struct hf_saved_version version);

/* This job's encoded provenance, for provenance.c, which frees it. `*adopts` is --checkpoint-adopt. */
struct iovec hf_daemon_job_provenance(bool *adopts);
