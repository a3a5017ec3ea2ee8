/* Carries a job's standard input from the client, such as mpiexec, to the rank that reads it. The client sends one
 * piece at a time, and is then told the offset of the next piece to send.
 *
 * After a restart, the new rank must get the input from the beginning. So under the `restart` policy the first
 * HF_KEPT_INPUT_BYTES are kept in the job's record, where they survive the loss of the client's node. The client is
 * asked to send the rest again.
 *
 * If the client is lost before the input ends and the rank goes on reading, the job is ended, because a false end of
 * file would give a wrong result. */
#pragma once

#include "daemon/job/job.h"

/* These two run on the client's node. The first forwards a piece of input, and the second asks the client for the piece
 * at `offset`. */
void hf_input_from_client(struct hf_job *job, Hf__Input *piece);
void hf_input_ask_client(struct hf_job *job, uint64_t offset);

/* Call on every node when the record has stored a piece of input, which the node `origin` published. */
void hf_input_kept(struct hf_job *job, uint64_t origin);

/* The rest are called on the reading rank's node. hf_input_set_pipe takes ownership of the pipe's write end. */
void hf_input_set_pipe(struct hf_job *job, int fd);
void hf_input_receive(struct hf_job *job, const Hf__Input *piece);

/* Ends the job if the rank reads past the point where its input was lost. Call it at each tick of the daemon's timer,
 * and when the rank has exited. */
void hf_input_check(struct hf_job *job);

void hf_input_release(struct hf_job *job);
