/* A job's standard input, from its client to the rank that reads it. The client sends one piece at a time, and is told
 * where the next is to begin.
 *
 * After a restart the new reader gets the input from its start. So under that policy the first HF_KEPT_INPUT_BYTES are
 * in the record, and outlive the client's node. The client is asked for the rest again.
 *
 * If the client is lost before the input's end, and the rank reads on, the job is ended: a false end of file would give
 * a wrong result. */
#pragma once

#include "daemon/job/job.h"

/* On the client's node. */
void hf_input_from_client(struct hf_job *job, Hf__Input *piece);
void hf_input_ask_client(struct hf_job *job, uint64_t offset);

/* On every node, when the record has taken a piece from `origin`. */
void hf_input_kept(struct hf_job *job, uint64_t origin);

/* The rest is for the reader's node. This takes over the pipe's write end. */
void hf_input_set_pipe(struct hf_job *job, int fd);
void hf_input_receive(struct hf_job *job, const Hf__Input *piece);

/* Call now and then, and when the reader has exited. */
void hf_input_check(struct hf_job *job);

void hf_input_release(struct hf_job *job);
