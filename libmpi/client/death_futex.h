/* Starts the progress thread, which holds the death futex: a robust futex in the mailbox. The kernel releases it as
 * soon as the process dies, so the daemon need not wait for a large address space to be torn down. The thread also
 * kills the process if the daemon dies. */
#pragma once

/* Starts the progress thread, and waits until it holds the death futex. After a restore from a snapshot the thread
 * already exists, and calls this function itself to take the futex in the new mailbox. */
int hf_death_futex_start(int daemon_connection);

/* Notes that the process has finalized and can never use MPI again. If main has called pthread_exit, or does so later,
 * the progress thread then ends and `end_threads` is called, so that no thread of MPI's keeps the process alive. */
void hf_death_futex_note_left(void (*end_threads)(void));
