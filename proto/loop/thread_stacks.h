/* glibc and libuv size a thread's stack by `ulimit -s`. Users raise that to gigabytes for their programs, and a few of
 * our threads would then use up `ulimit -v`. */
#pragma once

/* Caps the stacks of this process's later threads at 8 MiB. libuv's thread pool reads RLIMIT_STACK itself, so if that
 * is higher, `start_pool` (which may be NULL) is called with it lowered. The limit is then restored. */
void hf_thread_stacks_bound(void (*start_pool)(void));
