/* Finds out how an MPI process ended when it is a wrapper script's child. The wrapper's status can hide that, as in
 * `program | tee log`. The library tells the daemon when it is loaded and when its process exits. The status from the
 * kernel takes precedence, if the kernel still has it. */
#pragma once

#include "daemon/ranks/rank.h"

/* Tracks `pid` as the rank's MPI process, unless it is the daemon's child or another process has initialized MPI. */
void hf_wrapped_follow(struct hf_rank *rank, pid_t pid);

void hf_wrapped_note_exit(struct hf_rank *rank, pid_t pid, int code);

/* Reads the MPI process's exit status from the kernel. Call as soon as it is dying: before Linux 6.15, the status is
 * lost once the wrapper has reaped the process. */
void hf_wrapped_look(struct hf_rank *rank);

/* Whether the process has ended, or is ending, without having called exit. */
bool hf_wrapped_was_killed(const struct hf_rank *rank);

/* Call with the status of a wrapper that has ended. Returns true if the MPI process is to run on without it, and then
 * calls `ended` with that status when the MPI process ends. */
bool hf_wrapped_await(struct hf_rank *rank, int code, int signal_number,
                      void (*ended)(struct hf_rank *rank, int code, int signal_number));

/* Turns the wrapper's status into the rank's. */
void hf_wrapped_correct(struct hf_rank *rank, int *code, int *signal_number);

void hf_wrapped_release(struct hf_rank *rank);
