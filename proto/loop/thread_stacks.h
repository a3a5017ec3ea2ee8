/* Limits the size of thread stacks. glibc and libuv make each as large as `ulimit -s`, which users raise to gigabytes
 * for their programs. A few of Holdfast's threads would then use up the address space that `ulimit -v` allows. */
#pragma once

/* Caps the stacks of threads that this process starts from now on at 8 MiB. libuv's thread pool ignores that cap and
 * reads RLIMIT_STACK. So if RLIMIT_STACK is higher, this function lowers it, calls `start_pool` to start the pool's
 * threads, and restores it. `start_pool` may be NULL. */
void hf_thread_stacks_bound(void (*start_pool)(void));
