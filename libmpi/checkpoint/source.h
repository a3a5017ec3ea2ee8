/* Finding a checkpoint's versions and opening their parts, in the daemons' memory or on disk. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/client/checkpoints.h"
#include "libmpi/client/provenance.h"

int hf_checkpoint_check_name(const char *name);

/* A checkpoint's versions, newest first. Only a version on disk can be partial (not completely written). Reading the
 * checkpoint directory may hang, so the directory is listed only if the daemons hold no version in memory, or the
 * caller needs an older version than the one in memory. */
struct hf_versions {
    const char *name;
    struct hf_saved_version *all; /* the versions found so far; the caller frees the array */
    size_t count;
    bool is_whole;
};

int hf_versions_begin(const char *name, struct hf_versions *versions);

/* Whether `versions->all[index]` exists. If the index is past the versions found so far, first adds those on disk. */
bool hf_versions_reach(struct hf_versions *versions, size_t index);

struct hf_open_part {
    struct hf_part_label label;
    struct hf_saved_version version;
    uint32_t ranks;
    uint64_t *sizes, region_count, bytes; /* the size of each region, their number, and their total size */
    uint64_t data_offset;

    /* The part's data is in one of the next three fields: a private copy of a small part, pages that the daemon has
     * lent, or a file on disk. */
    struct iovec small;
    struct hf_loan loan;
    struct hf_part_file file;
    bool on_disk;
};

/* Opens `rank`'s part of a version for reading. Fails with MPI_ERR_IO if the part is lost or damaged, and with
 * MPI_ERR_ARG if the job that saved it had a different command line or input. Call hf_part_release even after an
 * error. */
int hf_part_open(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part);
int hf_part_read(struct hf_open_part *part, uint64_t offset, size_t size, void *buffer);
void hf_part_release(struct hf_open_part *part);

/* Warns on standard error that a version is skipped. The reason given is `cause`, unless the version was never
 * completely written. */
void hf_checkpoint_warn(const char *name, struct hf_saved_version version, const char *cause);

/* Prints a line on standard error, and frees `text`. */
void hf_checkpoint_say(char *text);
