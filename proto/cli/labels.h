/* Puts labels, such as the rank or the time, at the start of each line of a job's output. */
#pragma once

#include "proto/base/buffer.h"
#include "types.pb-c.h"

/* Appends a process's `output` to `text`, with a label on each line unless `labels` is NULL or asks for nothing.
 * `*open_line` records whose line was left without a newline, so that another writer starts a new line. The caller
 * keeps one such variable, initially 0, for each stream that it writes to. */
void hf_labels_apply(const Hf__Labels *labels, const Hf__Output *output, uint64_t *open_line, struct hf_buffer *text);

static inline bool hf_labels_wanted(const Hf__Labels *labels)
{
    return labels && (labels->rank || labels->time);
}
