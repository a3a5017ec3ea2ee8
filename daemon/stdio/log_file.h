/* Writing a job's output file. These functions block, so they run in a thread, with the job owner's rights.
 *
 * The writing node may be lost after a write and before the ranks' nodes have heard of it. They then send that output
 * again, to the next writer. So before each write, a "mark" in an extended attribute records what the file will have,
 * and the next writer skips that. The mark also tells an earlier writer, if it was only frozen, that it has been
 * replaced. On a file system without extended attributes, that output is repeated. */
#pragma once

#include "proto/base/buffer.h"

/* So that a mark fits in a block of 4 KiB. */
enum { HF_LOG_MARK_SOURCES = 160 };

/* The last sequence number in the file from one source (a node, or the job's events), before and after a write. */
struct hf_log_progress {
    uint64_t source, before, after;
};

struct hf_log_mark {
    uint64_t version, job, generation; /* `generation` grows with each new sink of the job */
    uint64_t start, end;
    uint64_t count; /* entries in `sources`; above HF_LOG_MARK_SOURCES, no mark is kept */
    struct hf_log_progress sources[HF_LOG_MARK_SOURCES];
};

struct hf_log_file {
    char *path;
    uint64_t size_limit;
    bool anew; /* truncate the file when opening it, since its contents are not this job's */
    struct hf_log_mark mark;
};

/* The functions below return 0 or an errno, which is ECANCELED if a later writer has taken over. */

/* Creates the file if need be, and sets `file->mark` to how far each source has got in it: no sources if unknown. */
int hf_log_file_resume(struct hf_log_file *file);

/* Appends `text`, and removes from it what was written. The caller has filled in `file->mark.sources`. */
int hf_log_file_append(struct hf_log_file *file, struct hf_buffer *text);
