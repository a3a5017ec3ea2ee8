/* The fate of an MPI process that is not the daemon's child, but a wrapper's. A wrapper's status can hide it, as that
 * of `program | tee log` does. The library says when it has been loaded there, and when the process exits. The kernel
 * has the last word where it still knows how the process ended. */
#pragma once

#include "daemon/ranks/rank.h"

/* Follows this process from now on, unless it is the daemon's child or another has initialized MPI. */
void hf_wrapped_follow(struct hf_rank *rank, pid_t pid);

void hf_wrapped_note_exit(struct hf_rank *rank, pid_t pid, int code);

/* Call when the MPI process is going. Before Linux 6.15, the kernel forgets its status once the wrapper has it. */
void hf_wrapped_look(struct hf_rank *rank);

/* Whether the process has ended, or is ending, without having called exit. */
bool hf_wrapped_was_killed(const struct hf_rank *rank);

/* For a wrapper that has ended in this way. If the MPI process is to run on without it, returns true, and calls `ended`
 * with the same status when that has ended too. */
bool hf_wrapped_await(struct hf_rank *rank, int code, int signal_number,
                      void (*ended)(struct hf_rank *rank, int code, int signal_number));

/* Turns the wrapper's status into the rank's. */
void hf_wrapped_correct(struct hf_rank *rank, int *code, int *signal_number);

void hf_wrapped_release(struct hf_rank *rank);
