/* Finds out how an MPI process ended when it is a wrapper script's child. The wrapper's exit status can hide that, as
 * in `program | tee log`. So the MPI library reports its pid to the daemon when it is loaded, and its exit code when
 * the process exits. If the kernel still has the process's exit status, the daemon prefers that to the reported
 * code. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

/* Tracks `pid` as the rank's MPI process. Does nothing if `pid` is the daemon's own child, and so has no wrapper, or if
 * another process has already initialized MPI as this rank. */
void hf_wrapped_follow(struct hf_rank *rank, pid_t pid);

/* Tracks `pid` in place of an MPI process that has ended, whose status then no longer counts. */
void hf_wrapped_follow_next(struct hf_rank *rank, pid_t pid);

void hf_wrapped_note_exit(struct hf_rank *rank, pid_t pid, int code);

/* Reads the MPI process's exit status from the kernel. Call as soon as the process is dying: before Linux 6.15, the
 * status is lost once the wrapper has reaped the process. */
void hf_wrapped_look(struct hf_rank *rank);

/* Whether the rank's MPI process ran under a wrapper and was killed by a signal. Call only once that process has ended
 * or is ending, since a process with no known exit status counts as killed. */
bool hf_wrapped_was_killed(const struct hf_rank *rank);

/* Begins to wait for an MPI process that has outlived its wrapper, and returns false if there is nothing to wait for.
 * `code` and `signal_number` say how the wrapper ended, and are passed to `ended` when the MPI process ends too. */
bool hf_wrapped_await(struct hf_rank *rank, int code, int signal_number,
                      void (*ended)(struct hf_rank *rank, int code, int signal_number));

/* Replaces the wrapper's exit status, in `code` and `signal_number`, with that of the MPI process. The wrapper's status
 * normally stays if the MPI process finalized and exited, and the wrapper then failed. */
void hf_wrapped_correct(struct hf_rank *rank, int *code, int *signal_number);

void hf_wrapped_release(struct hf_rank *rank);

/* `ended` is as for hf_wrapped_await. */
void hf_wrapped_serialize(struct hf_archive *archive, struct hf_rank *rank,
                          void (*ended)(struct hf_rank *rank, int code, int signal_number));
