/* Requests about the checkpoints that the daemons hold in memory. These calls never wait for another rank, so a rank's
 * death cannot hang them. They wait only for disks, and for daemons, which either answer or are evicted. */
#pragma once

#include <sys/uio.h>

#include "proto/layout/checkpoint_format.h"
#include "proto/wire/passed_fds.h"

struct hf_part_label {
    const char *name;
    uint64_t id;
    uint32_t rank;
};

/* A part's pages, which the daemon lends for writing or for reading. */
struct hf_loan {
    struct hf_draft draft;
    unsigned warm_layers; /* a mask of the layers that are reused between versions, and so are worth mapping */
    uint64_t layer_bytes;
    struct hf_passed_fds files;
};

/* Borrows pages from the daemon, into which to write a part of over HF_SMALL_PART_BYTES. Fails with MPI_ERR_NO_MEM if
 * the node has no room for the part. If the daemon cannot lend the pages yet, the call normally waits, but during a
 * snapshot it returns MPI_ERR_PENDING. */
int hf_daemon_begin_part(const struct hf_part_label *label, uint64_t bytes, struct hf_loan *loan);

enum hf_loan_end { HF_LOAN_UNCHANGED, HF_LOAN_FILLED, HF_LOAN_DAMAGED };

/* Gives borrowed pages back to the daemon. With HF_LOAN_FILLED, the daemon stores them as the part. With
 * HF_LOAN_DAMAGED, it treats its copy as corrupt, and fetches the part again. */
void hf_daemon_end_loan(const struct hf_part_label *label, struct hf_loan *loan, enum hf_loan_end end,
                        uint64_t changed_bytes);
void hf_daemon_store_small_part(const struct hf_part_label *label, struct iovec contents);

/* The result of storing one rank's part, which that rank reports to rank 0. */
struct hf_receipt {
    uint64_t size; /* the total bytes in the part's memory regions */
    int error;
    uint8_t needed; /* how many of `holders` it takes to rebuild the part; 1 for whole copies */
    bool is_saving; /* the rank's node is still writing an earlier version to the checkpoint directory */
    bool is_ours;   /* the checkpoint on disk is known to be this job's */
    bool storage_is_stuck;
    bool lacks_mark; /* the rank cannot see the job id that rank 0 wrote in the checkpoint directory */
    union {
        uint64_t holders[HF_HOLDER_LIMIT]; /* the nodes that hold the part's copies or shards, padded with zeroes */
        char detail[176];                  /* the error's text, if `error` is set */
    };
};

/* Returns whether the daemon has reported the result of storing the part. If so, fills in all of `receipt` except
 * `size` and `lacks_mark`. */
bool hf_daemon_take_receipt(uint64_t id, struct hf_receipt *receipt);

/* Frees what is kept for hf_daemon_take_receipt. Call it when the save has ended, even if the receipt was never
 * taken. */
void hf_daemon_forget_receipt(uint64_t id);

struct hf_newest_version {
    uint64_t version, id; /* the version is 0 if this job has committed none */
    uint32_t ranks;
    uint64_t part_size; /* the size of the part of the rank that was asked about */
    bool complete;      /* every part can still be read or rebuilt from live nodes */
};

struct hf_newest_version hf_daemon_find_checkpoint(const char *name, uint32_t rank);

/* Gets a committed part from the daemons. A small part is copied to `*small`, which the caller frees; a larger one is
 * lent in `*loan`. Fails with MPI_ERR_IO if the daemons lack the part. Even on failure, sets `*ranks` to the number of
 * ranks that saved the version, or to 0 if the daemons do not know the version. */
int hf_daemon_open_part(const struct hf_part_label *label, uint32_t *ranks, struct iovec *small, struct hf_loan *loan);

/* Asks the daemon to tell the user that the job resumes from this version on disk. */
void hf_daemon_announce_restore(const char *name, struct hf_saved_version version);

/* Returns this job's command and input files as an encoded Provenance message, which the caller frees. Sets `*adopts`
 * if the job has --checkpoint-adopt. */
struct iovec hf_daemon_job_provenance(bool *adopts);

/* Tells the user how much of a long part this rank has read. */
void hf_daemon_tell_of_restore(uint64_t done_bytes, uint64_t all_bytes);
