/* A job's standard input, from its client to the rank that reads it. The client sends one piece at a time, and is told
 * the offset of the next.
 *
 * After a restart the new reader gets the input from its start. So under the `restart` policy the first
 * HF_KEPT_INPUT_BYTES are in the job's record, and outlive the client's node. The client is asked for the rest again.
 *
 * If the client is lost before the input's end, and the rank reads on, the job is ended: a false end of file would give
 * a wrong result. */
#pragma once

#include "daemon/job/job.h"

/* These two are called on the client's node. */
void hf_input_from_client(struct hf_job *job, Hf__Input *piece);
void hf_input_ask_client(struct hf_job *job, uint64_t offset);

/* Call on every node when the record has stored a piece of input, which the node `origin` published. */
void hf_input_kept(struct hf_job *job, uint64_t origin);

/* The rest are called on the reading rank's node. hf_input_set_pipe takes ownership of the pipe's write end. */
void hf_input_set_pipe(struct hf_job *job, int fd);
void hf_input_receive(struct hf_job *job, const Hf__Input *piece);

/* Ends the job if the rank reads past the point where its input was lost. Call at each tick, and when it has exited. */
void hf_input_check(struct hf_job *job);

void hf_input_release(struct hf_job *job);
