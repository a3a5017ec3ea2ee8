/* Reads /proc/self without allocating memory. */
#pragma once

#include <sys/types.h>

#include "libmpi/snapshot/machine.h"

/* Reads a file in /proc/self as text, and returns its length. The text is empty if the file cannot be read. */
size_t hf_read_own(char *text, size_t room, const char *format, ...) HF_PRINTF(3, 4);

/* Calls `visit` for each numbered entry in a folder of /proc/self, such as "fd" or "task". Stops and returns false if
 * `visit` returns false or the folder cannot be read. */
bool hf_each_own(const char *folder, bool (*visit)(int number, void *data), void *data);

/* A line of /proc/self/maps. */
struct hf_map_line {
    struct hf_span span;
    int protection;
    bool is_shared;
    uint64_t offset;
    const char *name;
};

/* Parses the line at `*text`, and advances `*text` to the next line. Returns false if no line is left. */
bool hf_map_line_read(char **text, struct hf_map_line *line);

/* Whether the mapping is the vDSO, or the kernel's data that goes with it. */
bool hf_is_kernels_mapping(const struct hf_map_line *line);

bool hf_name_is_deleted(const char *name);

/* Opens the file or pipe of `fd` again. Unlike a dup, the new descriptor has a position and flags of its own. */
int hf_open_again(int fd, int flags);
