/* Keeps the library's descriptors out of the program's way. They get numbers above its soft limit and above FD_SETSIZE,
 * as far as the hard limit allows, so the program can open as many as before and pass them all to select. The soft
 * limit is lifted only for a moment, since a descriptor above it stays valid. All of this is thread-safe, and keeps
 * errno. */
#pragma once

/* Between these two the soft limit is the hard one. They nest. */
void hf_fd_limit_lift(void);
void hf_fd_limit_restore(void);

/* Closes `fd` and returns its new number, or returns `fd` if there is no better one. Accepts -1. */
int hf_fd_set_aside(int fd);

/* For a call that returns a new descriptor or -1. It succeeds even when the program has used up its soft limit. */
#define HF_OWN_FD(call) (hf_fd_limit_lift(), hf_fd_own_lifted(call))
int hf_fd_own_lifted(int fd);

/* Raises the soft limit for good, for descriptors that another library opens on this one's behalf. */
void hf_fd_limit_add(unsigned count);
