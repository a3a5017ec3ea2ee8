/* Finding a checkpoint's versions and opening their parts, in the daemons' memory or on disk. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/client/checkpoints.h"
#include "libmpi/client/provenance.h"

int hf_checkpoint_check_name(const char *name);

/* Lists a checkpoint's versions, newest first. The version in memory is never partial. The caller frees the array. */
int hf_checkpoint_versions(const char *name, struct hf_saved_version **versions, size_t *count);

struct hf_open_part {
    int fd;
    bool on_disk;
    uint32_t ranks;
    uint64_t *sizes, region_count, bytes; /* the size of each region, their number, and their total size */
    off_t data_offset;
};

/* Fails with MPI_ERR_IO if the part is lost or damaged, and with MPI_ERR_ARG if another command or input saved it. Call
 * hf_part_release whatever the result. */
int hf_part_open(const char *name, struct hf_saved_version version, uint32_t rank, struct hf_open_part *part);
int hf_part_read(const struct hf_open_part *part, uint64_t offset, size_t size, void *buffer);
void hf_part_release(struct hf_open_part *part);

/* The metadata of the newest version on disk that has a readable header, or NULL. The caller frees it. */
struct hf_part_metadata *hf_checkpoint_newest_metadata(const char *name);

/* Says on standard error that a version is skipped: because it is partial, or else for `cause`. */
void hf_checkpoint_warn(const char *name, struct hf_saved_version version, const char *cause);
