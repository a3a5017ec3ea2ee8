/* glibc and libuv size a thread's stack by `ulimit -s`. Users raise that to gigabytes for their programs, and a few of
 * our threads would then use up `ulimit -v`. */
#pragma once

/* Caps the stacks of this process's later threads at 8 MiB. libuv's thread pool ignores that cap and reads
 * RLIMIT_STACK. So if RLIMIT_STACK is higher, this function lowers it, calls `start_pool` to start the pool, and
 * restores it. `start_pool` may be NULL. */
void hf_thread_stacks_bound(void (*start_pool)(void));
