/* Starts the library's only thread. It holds the death futex, a robust futex in the mailbox that the kernel releases as
 * soon as the process dies, long before a large address space is torn down. The thread also kills the process if the
 * daemon goes, and serves as the progress thread. */
#pragma once

int hf_death_futex_start(int daemon_connection);

/* The process has left its job for good, so the thread may end if it is in the way. */
void hf_death_futex_note_left(void);
