/* Writes a job's output file. These functions block, so they run in a thread, with the job owner's rights.
 *
 * The node that writes the file may be lost after a write, but before it has acknowledged that output. The ranks' nodes
 * then send the same output to the node that takes over. So before each write, a "mark" in an extended attribute
 * records which output the file will hold, and the next writer skips that output. If the earlier writer was only
 * frozen, the new mark tells it that it has been replaced. On a file system without extended attributes, the output
 * that is sent again appears twice. */
#pragma once

#include "proto/base/buffer.h"

/* The most sources of output that a mark can list. The limit keeps a mark within a block of 4 KiB. */
enum { HF_LOG_MARK_SOURCES = 160 };

/* For one source of output (a node, or the job's events): the sequence number of its last message in the file, before
 * and after a write. */
struct hf_log_progress {
    uint64_t source, before, after;
};

struct hf_log_mark {
    uint64_t version, job, generation; /* `generation` is higher for each later writer of the job's output */
    uint64_t start, end;
    uint64_t count; /* the number of sources; with more than HF_LOG_MARK_SOURCES, the file gets no mark */
    struct hf_log_progress sources[HF_LOG_MARK_SOURCES];
};

struct hf_log_file {
    char *path;
    uint64_t size_limit;
    bool anew; /* truncate the file when opening it, since its contents are not this job's */
    struct hf_log_mark mark;
};

/* The functions below return 0 or an errno, which is ECANCELED if a later writer has taken over. */

/* Prepares to write the file, creating it if necessary. Sets `file->mark.sources` to the last sequence number that the
 * file holds from each source. The list is empty if the file has no mark for this job. */
int hf_log_file_resume(struct hf_log_file *file);

/* Appends `text` to the file, and removes the written bytes from `text`. The caller must have filled in
 * `file->mark.sources`. */
int hf_log_file_append(struct hf_log_file *file, struct hf_buffer *text);
