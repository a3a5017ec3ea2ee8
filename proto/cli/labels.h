/* Labels at the start of each line of a job's output. */
#pragma once

#include "proto/base/buffer.h"
#include "types.pb-c.h"

/* Appends the output to `text`, labelled unless `labels` is NULL or asks for nothing. The caller keeps one `open_line`
 * for each destination stream, initially 0: it identifies the writer of an unfinished line. */
void hf_labels_apply(const Hf__Labels *labels, const Hf__Output *output, uint64_t *open_line, struct hf_buffer *text);

static inline bool hf_labels_wanted(const Hf__Labels *labels)
{
    return labels && (labels->rank || labels->time);
}
