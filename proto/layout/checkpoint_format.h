/* The form of a checkpoint, in memory and on disk. docs/surviving.md describes it for users.
 *
 * A part is one rank's share: the number of its regions, the size of each, all as 64-bit numbers, and then their bytes.
 * In memory it is a memfd. On disk it is in DIRECTORY/NAME/VERSION-ID/RANK; see checkpoint_file.h. */
#pragma once

#include <sys/stat.h>

#include "proto/base/util.h"

enum { HF_COPY_LIMIT = 8, HF_CHECKPOINT_NAME_LIMIT = 80 };

/* The id tells apart versions with the same number, so that their parts can never be mixed. */
struct hf_saved_version {
    uint64_t version, id;
    bool partial; /* it is still being written, or was when its job died */
};

/* The caller frees each path. */
char *hf_checkpoint_path(const char *directory, const char *name);
char *hf_saved_version_path(const char *checkpoint_path, struct hf_saved_version saved);

/* Lists a checkpoint's versions on disk, newest first, in an array that the caller frees. The list is empty if it was
 * never saved. Fails with errno. */
bool hf_saved_versions(const char *checkpoint_path, struct hf_saved_version **versions, size_t *count);

/* Creates an empty memfd for a part of this size. Fails with errno, also if there is too little memory. */
int hf_part_file_new(uint64_t bytes);

/* Read or write all `size` bytes, or fail with errno, which is ENODATA for a file that is too short. */
bool hf_read_at(int fd, void *bytes, size_t size, off_t offset);
bool hf_write_all(int fd, const void *bytes, size_t size);

static inline uint64_t hf_modified_ns(const struct stat *file)
{
    return (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
}

enum { HF_CHECKPOINT_FORMAT = 2 };

#define HF_CHECKPOINT_MAGIC "HFCKPT\r\n"

struct hf_part_header {
    char magic[8];
    uint32_t format, rank, ranks, metadata_bytes;
    uint64_t version, id, bytes;
    uint64_t checksum; /* of the part; in format 1, of the fields above too */
};

/* Checks the part in a file whose header has been read. Returns what is wrong with it, or NULL. */
const char *hf_checkpoint_file_verify(int fd, const struct hf_part_header *header);

off_t hf_checkpoint_file_part_offset(const struct hf_part_header *header);
