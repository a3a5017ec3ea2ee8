/* The layout of a checkpoint, in memory and on disk. docs/checkpoints.md describes it for users.
 *
 * A part is one rank's data. It holds the contents of the memory regions that the rank saves, then each region's size
 * as a uint64_t, and then the number of regions as a uint64_t. On disk, a part is the file
 * DIRECTORY/NAME/VERSION-ID/RANK, whose layout is in checkpoint_file.h.
 *
 * There are two file formats. Format 2 is the current one, and format 1 is an older one that is only read. A part in
 * format 1 has the opposite order: the number of regions, then their sizes, then their contents. */
#pragma once

#include <sys/stat.h>

#include "proto/layout/pages.h"

enum {
    HF_COPY_LIMIT = 8,
    HF_HOLDER_LIMIT = 16, /* the most nodes that a part's copies or shards are given to */
    HF_CHECKPOINT_NAME_LIMIT = 80,
    /* A part of up to this size is sent whole inside a message, instead of being stored as pages in shared memory. */
    HF_SMALL_PART_BYTES = 32 * HF_KIB,
};

/* One version of a checkpoint on disk. `id` tells apart two saves that have the same version number, so that their
 * parts are never mixed. */
struct hf_saved_version {
    uint64_t version, id;
    bool partial; /* the version is still being written, or its job died before completing it */
};

/* These build the paths of a checkpoint's folders and files. The caller frees each result. */
char *hf_checkpoint_path(const char *directory, const char *name);
char *hf_checkpoint_name(const char *folder); /* the checkpoint's name, given the last component of its path */
char *hf_saved_version_path(const char *checkpoint_path, struct hf_saved_version saved);
char *hf_part_layer_path(const char *folder, uint32_t rank, size_t layer);

/* Lists a checkpoint's versions on disk, newest first, in an array that the caller frees. The list is empty if the
 * checkpoint was never saved. On failure, returns false and sets errno. */
bool hf_saved_versions(const char *checkpoint_path, struct hf_saved_version **versions, size_t *count);

/* Removes a version's folder and its files, ignoring errors. */
void hf_saved_version_remove(const char *checkpoint_path, struct hf_saved_version saved);

/* Writes all `size` bytes at the file's current position. On failure, returns false and sets errno. */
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
    uint64_t checksum; /* of the page table; in the older format 1, of the fields above and the part's data */
    /* Files of the older format 1 lack the fields below. */
    uint64_t stored_bytes; /* the bytes of page data in this file, not counting pages shared with earlier versions */
    uint64_t layer_count;
};

/* An open part on disk: its own file, and the earlier versions' files that hold its unchanged pages. */
struct hf_part_file {
    struct hf_part_header header;
    struct hf_paged paged; /* the open files; the older format 1 has just one, with no page table */
};

/* Opens the part of `rank` in `folder`, which holds the version `saved`. Checks the files' headers and lengths, but not
 * their data. Returns what is wrong with the part, or NULL. Call hf_part_file_close whatever the result. */
const char *hf_part_file_open(struct hf_part_file *file, const char *folder, struct hf_saved_version saved,
                              uint32_t rank);
void hf_part_file_close(struct hf_part_file *file);

/* Reads the whole part and verifies its checksums. Returns what is wrong with it, or NULL. */
const char *hf_part_file_verify(const struct hf_part_file *file);

/* hf_part_table_offset returns the file offset of the page table, which files of the older format 1 lack.
 * hf_part_pages_offset returns the file offset of the part's data, in any format. */
uint64_t hf_part_table_offset(const struct hf_part_header *header);
uint64_t hf_part_pages_offset(const struct hf_part_header *header);
