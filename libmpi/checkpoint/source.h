/* Finding a checkpoint's versions and opening their parts, in the daemons' memory or on disk. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/client/checkpoints.h"
#include "libmpi/client/provenance.h"

int hf_checkpoint_check_name(const char *name);

/* A checkpoint's versions, newest first. The one in memory is never partial. The checkpoint directory may be hung, so
 * it is listed only if there is no version in memory, or the caller asks for an older one. */
struct hf_versions {
    const char *name;
    struct hf_saved_version *all; /* the caller frees it */
    size_t count;
    bool is_whole;
};

int hf_versions_begin(const char *name, struct hf_versions *versions);

/* Whether there is a version at this index. Lists the checkpoint directory first if need be. */
bool hf_versions_reach(struct hf_versions *versions, size_t index);

struct hf_open_part {
    struct hf_part_label label;
    struct hf_saved_version version;
    uint32_t ranks;
    uint64_t *sizes, region_count, bytes; /* the size of each region, their number, and their total size */
    uint64_t data_offset;

    /* The part's data is in one of these three. */
    struct iovec small;
    struct hf_loan loan;
    struct hf_part_file file;
    bool on_disk;
};

/* Fails with MPI_ERR_IO if the part is lost or damaged, and with MPI_ERR_ARG if another command or input saved it. Call
 * hf_part_release whatever the result. */
int hf_part_open(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part);
int hf_part_read(struct hf_open_part *part, uint64_t offset, size_t size, void *buffer);
void hf_part_release(struct hf_open_part *part);

/* Says on standard error that a version is skipped: because it is partial, or else for `cause`. */
void hf_checkpoint_warn(const char *name, struct hf_saved_version version, const char *cause);

/* Prints a line on standard error, and frees `text`. */
void hf_checkpoint_say(char *text);
