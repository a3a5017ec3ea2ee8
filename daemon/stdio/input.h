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
#include "proto/wire/archive.h"

/* These two run on the client's node. The first forwards a piece of input, and the second asks the client for the piece
 * at `offset`. */
void hf_input_from_client(struct hf_job *job, Hf__Input *piece);
void hf_input_ask_client(struct hf_job *job, uint64_t offset);

/* Handles a piece of input that the job's record has just stored: passes it to the reading rank, if that is here. On
 * node `origin`, which published the piece, also asks the client for the next one. Call it on every node. */
void hf_input_kept(struct hf_job *job, uint64_t origin);

/* The functions below run on the node of the rank that reads the input. hf_input_set_pipe takes ownership of `fd`, the
 * write end of that rank's stdin pipe. */
void hf_input_set_pipe(struct hf_job *job, int fd);
void hf_input_receive(struct hf_job *job, const Hf__Input *piece);

/* Ends the job if the rank tries to read more input than has arrived, and no client can send the rest. Call it at each
 * tick of the daemon's timer, and when the rank has exited. */
void hf_input_check(struct hf_job *job);

/* Stops writing to the rank's pipe, or goes on. Returns how many bytes have been written to it. */
uint64_t hf_input_hold(struct hf_job *job, bool holds);
bool hf_input_can_be_repeated(struct hf_job *job);

void hf_input_release(struct hf_job *job);

void hf_input_serialize(struct hf_archive *archive, struct hf_job *job);
