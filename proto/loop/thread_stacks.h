/* glibc and libuv size a thread's stack by `ulimit -s`. Users raise that to gigabytes for their programs, and a few of
 * our threads would then use up `ulimit -v`. */
#pragma once

/* Gives later threads of this process a stack of at most 8 MiB. libuv reads the limit itself, so if that is higher,
 * `start_pool` is called with it lowered. It may be NULL. Children inherit the limit as it was. */
void hf_thread_stacks_bound(void (*start_pool)(void));
