/* Requests about the checkpoints that the daemons hold in memory. A call never waits for another rank: only for disks,
 * and for daemons, which either answer or are evicted. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"

struct hf_stored_part {
    uint64_t size;                   /* bytes of data in the part */
    uint64_t holders[HF_COPY_LIMIT]; /* the nodes that have a copy, and then zeroes */
};

/* Hands the daemon the part in `fd`, and waits until other nodes have their copies. Fails with MPI_ERR_NO_MEM. */
int hf_daemon_store_part(uint64_t id, uint32_t rank, int fd, uint64_t holders[HF_COPY_LIMIT]);

struct hf_newest_version {
    uint64_t version, id; /* the version is 0 if this job has committed none */
    uint32_t ranks;
    uint64_t part_size; /* the size of the part of the rank that was asked about */
    bool complete;      /* a live node holds each part */
};

struct hf_newest_version hf_daemon_find_checkpoint(const char *name, uint32_t rank);

/* Returns a file descriptor for the part, or -1. If the daemons lack the part, `*problem` says why; otherwise it is
 * empty. The caller frees it. */
int hf_daemon_open_part(uint64_t id, uint32_t rank, uint32_t *ranks, char **problem);

/* Asks the daemon to tell the user that the job resumes from this version on disk. */
void hf_daemon_announce_restore(const char *name, struct hf_saved_version version);

/* Returns this job's command and input files as an encoded Provenance message, which the caller frees. Sets `*adopts`
 * if the job has --checkpoint-adopt. */
struct iovec hf_daemon_job_provenance(bool *adopts);
