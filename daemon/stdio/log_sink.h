/* Opens a sink that appends to the job's output file, in a thread that has the rights of the job's owner. Output is
 * acknowledged only once it is written, so a slow disk holds the ranks back. What cannot be written is dropped, with a
 * warning. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

struct hf_sink *hf_log_sink_open(struct hf_job *job);

/* Closes the sink, which frees itself when its last write has ended. */
void hf_log_sink_close(struct hf_sink *sink);

/* Returns the path of the job's output file, which need not exist yet. The caller frees the string. */
char *hf_log_sink_path(const struct hf_job *job);

/* Whether all of the job's output has gone to its output file. */
bool hf_log_sink_has_all(const struct hf_job *job);

/* Whether any log sink of this daemon still has text to write. */
bool hf_log_sinks_busy(void);

/* Save them only while none is busy. */
void hf_log_sinks_serialize(struct hf_archive *archive);
