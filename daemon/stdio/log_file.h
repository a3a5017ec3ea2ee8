/* The disk work of a job's output file. These functions block, so they run off the loop, with the owner's rights.
 *
 * A node may be lost after it has written output and before the ranks' nodes have heard so. They then send it again, to
 * the next writer. So each write is preceded by a mark in an extended attribute, from which that writer can tell what
 * the file has. An earlier writer that was only frozen can tell from it that it has been replaced. Where the file
 * system has no such attributes, that output is repeated. */
#pragma once

#include "proto/base/buffer.h"

/* So that a mark fits in a block of 4 KiB. */
enum { HF_LOG_MARK_SOURCES = 160 };

/* The sequence numbers that a source of text has reached, without a write and with it. */
struct hf_log_progress {
    uint64_t source, before, after;
};

struct hf_log_mark {
    uint64_t version, job, generation; /* of the job's sinks */
    uint64_t start, end;
    uint64_t count; /* of sources; with more than there is room for, no mark is kept */
    struct hf_log_progress sources[HF_LOG_MARK_SOURCES];
};

struct hf_log_file {
    char *path;
    uint64_t size_limit;
    bool anew; /* what it holds is not this job's */
    struct hf_log_mark mark;
};

/* These return an errno, which is ECANCELED if a later writer has taken over. */

/* Makes the file if need be. Fills the mark's `after` with what the file has, or leaves its count at 0. */
int hf_log_file_resume(struct hf_log_file *file);

/* Consumes what it writes. The caller has filled in the mark's sources. */
int hf_log_file_append(struct hf_log_file *file, struct hf_buffer *text);
