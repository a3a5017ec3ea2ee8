/* The form of a checkpoint, in memory and on disk. docs/checkpoints.md describes it for users.
 *
 * A part is one rank's share: the bytes of its regions, and then the size of each and their number, as 64-bit numbers.
 * In format 1 the number and the sizes come first. On disk a part is in DIRECTORY/NAME/VERSION-ID/RANK; see
 * checkpoint_file.h. */
#pragma once

#include <sys/stat.h>

#include "proto/layout/pages.h"

enum {
    HF_COPY_LIMIT = 8,
    HF_HOLDER_LIMIT = 16, /* the most nodes that a part's copies or shards are given to */
    HF_CHECKPOINT_NAME_LIMIT = 80,
    /* A part of up to this size is not kept as pages in memory. It travels whole, inside messages. */
    HF_SMALL_PART_BYTES = 32 * HF_KIB,
};

/* The id tells apart versions with the same number, so that their parts can never be mixed. */
struct hf_saved_version {
    uint64_t version, id;
    bool partial; /* it is still being written, or was when its job died */
};

/* The caller frees each path. */
char *hf_checkpoint_path(const char *directory, const char *name);
char *hf_checkpoint_name(const char *folder); /* the checkpoint's name, given the last component of its path */
char *hf_saved_version_path(const char *checkpoint_path, struct hf_saved_version saved);
char *hf_part_layer_path(const char *folder, uint32_t rank, size_t layer);

/* Lists a checkpoint's versions on disk, newest first, in an array that the caller frees. The list is empty if it was
 * never saved. Fails with errno. */
bool hf_saved_versions(const char *checkpoint_path, struct hf_saved_version **versions, size_t *count);

/* Removes a version's folder, as far as it can. */
void hf_saved_version_remove(const char *checkpoint_path, struct hf_saved_version saved);

/* Writes all `size` bytes at the file's position, or fails with errno. */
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
    uint64_t checksum; /* of the table; in format 1, of the fields above and the part */
    /* Format 1's header ends here. */
    uint64_t stored_bytes; /* the length of the pages that are in this file */
    uint64_t layer_count;
};

/* A part's file on disk, with those of its other layers. */
struct hf_part_file {
    struct hf_part_header header;
    struct hf_paged paged; /* for format 1, layer 0 has the whole part, and there is no table */
};

/* Opens the part of `rank` in the folder of the version `saved`, and checks all but its contents. Returns what is wrong
 * with it, or NULL. Call hf_part_file_close whatever the result. */
const char *hf_part_file_open(struct hf_part_file *file, const char *folder, struct hf_saved_version saved,
                              uint32_t rank);
void hf_part_file_close(struct hf_part_file *file);

/* Reads the whole part to check it. Returns what is wrong with it, or NULL. */
const char *hf_part_file_verify(const struct hf_part_file *file);

/* Where the table starts in a file of format 2, and where the pages do, in either format. */
uint64_t hf_part_table_offset(const struct hf_part_header *header);
uint64_t hf_part_pages_offset(const struct hf_part_header *header);
