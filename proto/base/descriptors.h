/* Keeps the library's file descriptors out of the program's way. They get numbers above the program's soft
 * RLIMIT_NOFILE and above FD_SETSIZE, as far as the hard limit allows. So the program can open as many files as before,
 * and pass them all to select. The soft limit is raised only for a moment, since a descriptor above the limit stays
 * valid. These functions are thread-safe, and preserve errno. */
#pragma once

#include <stdbool.h>

/* The first raises the soft RLIMIT_NOFILE to the hard limit, and the second restores it. Pairs of calls may nest. */
void hf_fd_limit_lift(void);
void hf_fd_limit_restore(void);

/* Moves `fd` to a high number, and returns that number. Returns `fd` itself if it is -1, is high already, or cannot be
 * moved. */
int hf_fd_set_aside(int fd);

/* Evaluates `call`, which returns a new descriptor or -1, and moves the descriptor to a high number. The soft limit is
 * raised meanwhile, so that `call` succeeds even if the program has used up its own descriptors. */
#define HF_OWN_FD(call) (hf_fd_limit_lift(), hf_fd_own_lifted(call))
int hf_fd_own_lifted(int fd);

/* Whether the descriptor has been through HF_OWN_FD or hf_fd_set_aside. */
bool hf_fd_is_own(int fd);

/* Raises the soft limit permanently by `count`, for descriptors that another library opens on Holdfast's behalf. */
void hf_fd_limit_add(unsigned count);
