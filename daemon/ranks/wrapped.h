/* Finds out how an MPI process ended when it is a wrapper script's child. The wrapper's exit status can hide that, as
 * in `program | tee log`. So the library reports to the daemon when it is loaded, and again when its process exits. If
 * the kernel still has the process's exit status, the daemon uses that instead of the report. */
#pragma once

#include "daemon/ranks/rank.h"

/* Tracks `pid` as the rank's MPI process, unless it is the daemon's child or another process has initialized MPI. */
void hf_wrapped_follow(struct hf_rank *rank, pid_t pid);

void hf_wrapped_note_exit(struct hf_rank *rank, pid_t pid, int code);

/* Reads the MPI process's exit status from the kernel. Call as soon as the process is dying: before Linux 6.15, the
 * status is lost once the wrapper has reaped the process. */
void hf_wrapped_look(struct hf_rank *rank);

/* Whether the rank's MPI process is a wrapper's child that was killed by a signal. Call once that process has ended or
 * is ending: if its status is unknown and it did not report an exit, it counts as killed. */
bool hf_wrapped_was_killed(const struct hf_rank *rank);

/* Call with the exit status of a wrapper that has ended. Returns true if the MPI process is still running and should be
 * waited for. `ended` is then called with the wrapper's status when the MPI process ends. */
bool hf_wrapped_await(struct hf_rank *rank, int code, int signal_number,
                      void (*ended)(struct hf_rank *rank, int code, int signal_number));

/* `code` and `signal_number` hold the wrapper's exit status. Replaces them with the MPI process's status, where that
 * tells better how the rank ended. */
void hf_wrapped_correct(struct hf_rank *rank, int *code, int *signal_number);

void hf_wrapped_release(struct hf_rank *rank);
