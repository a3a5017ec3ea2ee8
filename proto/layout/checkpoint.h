/* The form of a checkpoint, in memory and on disk. docs/surviving.md describes it for users.
 *
 * A part is one rank's share: the number of its regions, the size of each, all as 64-bit numbers, and then their bytes.
 * In memory it is a memfd. On disk it is in DIRECTORY/NAME/VERSION-ID/RANK; see checkpoint_file.h. */
#pragma once

#include <sys/stat.h>

#include "proto/base/util.h"
#include "types.pb-c.h"

enum { HF_COPY_LIMIT = 8, HF_CHECKPOINT_NAME_LIMIT = 80 };

/* A version of a checkpoint on disk. `id` tells apart versions with the same number, so their parts are never mixed. */
struct hf_saved_version {
    uint64_t version, id;
    bool partial; /* it is still being written, or was when its job died */
};

/* The caller frees each path. */
char *hf_checkpoint_path(const char *directory, const char *name);
char *hf_saved_version_path(const char *checkpoint_path, struct hf_saved_version saved);

/* Lists the versions on disk, if any, newest first. Fails with errno. The caller frees the array. */
bool hf_saved_versions(const char *checkpoint_path, struct hf_saved_version **versions, size_t *count);

/* Creates an empty memfd for a part of this size. Fails with errno, also if the part would not fit in memory. */
int hf_part_file_new(uint64_t bytes);

/* These read or write all `size` bytes, or fail with errno, which is ENODATA for a file that is too short. */
bool hf_read_at(int fd, void *bytes, size_t size, off_t offset);
bool hf_write_all(int fd, const void *bytes, size_t size);

/* The index in `argv` of the user's own command, after any wrapper that mpiexec has put before it. */
size_t hf_app_first_word(const Hf__App *app);

static inline uint64_t hf_modified_ns(const struct stat *file)
{
    return (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec;
}
