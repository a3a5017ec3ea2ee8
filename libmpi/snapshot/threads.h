/* Stops the process's other threads, and brings them back in a restored process. They are stopped with the signal that
 * glibc uses to apply setuid to all threads, since glibc lets no program block or handle that signal. A stopped
 * ("parked") thread waits in the signal handler, so its registers are on its own stack. It may hold any lock, even
 * malloc's. */
#pragma once

#include "proto/layout/snapshot.h"

void hf_threads_prepare(void);

/* hf_threads_await_outside waits until no other thread is running in the MPI library. hf_threads_park parks all other
 * threads. Both return NULL on success, or else the reason for failure. They give up after a timeout, or when the
 * daemon sends a newer order than `order`. During a restore, pass NULL to hf_threads_park, for a longer timeout. */
const char *hf_threads_await_outside(const struct hf_snapshot_order *order);
const char *hf_threads_park(const struct hf_snapshot_order *order);
void hf_threads_release(void);

/* Has each other thread that answers within a second call `visit` in a signal handler, and go on at once. */
void hf_threads_visit(void (*visit)(void));

/* Saves the calling thread's state for a restore, as parking does for the others. Returns a buffer that the caller must
 * pass to __builtin_setjmp, which is where the restored thread continues. */
void **hf_thread_note_self(void);
uintptr_t hf_main_thread_pointer(void);

/* hf_threads_restore recreates the threads of a restored process, which starts with only its main thread. Each
 * continues where its state was saved. The thread that took the snapshot then calls hf_threads_await_return to wait
 * until the others are parked again, and hf_threads_release to let them run. */
_Noreturn void hf_threads_restore(void);
void hf_threads_await_return(void);

/* Ends all threads but the main one, which then calls `last` with all signals blocked. Every thread but the caller must
 * be parked. */
_Noreturn void hf_threads_leave_to_main(void (*last)(void));
