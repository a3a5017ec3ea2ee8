/* Stops the process's other threads, and brings them back in a restored process. It uses the signal with which glibc
 * spreads a change of user over all threads, since glibc lets no one block or take that. A stopped ("parked") thread
 * waits in the signal's handler, so its registers are on its own stack. It may hold any lock, that of malloc too. */
#pragma once

#include "proto/layout/snapshot.h"

void hf_threads_prepare(void);

/* The first waits until no other thread is inside the gate, and the second until all are parked. They return NULL, or
 * what is in the way. They give up after a while, or at the daemon's next order. hf_threads_park does without `order`
 * in a process that is about to be replaced. */
const char *hf_threads_await_outside(const struct hf_snapshot_order *order);
const char *hf_threads_park(const struct hf_snapshot_order *order);
void hf_threads_release(void);

/* Notes the calling thread for a restore, as parking does for the others. It is to continue at the result, which the
 * caller passes to __builtin_setjmp. */
void **hf_thread_note_self(void);
uintptr_t hf_main_thread_pointer(void);

/* In a restored process, which has only its main thread: starts the others, and makes each continue where it was noted.
 * The thread that took the snapshot then waits for the rest to be back, and releases them. */
_Noreturn void hf_threads_restore(void);
void hf_threads_await_return(void);

/* Ends all threads but the main one, which then calls `last`, with all signals blocked. All others must be parked. */
_Noreturn void hf_threads_leave_to_main(void (*last)(void));
