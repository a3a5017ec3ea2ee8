/* Starts the library's only thread. It holds the death futex, a robust futex in the mailbox that the kernel releases as
 * soon as the process dies, long before a large address space is torn down. The thread also kills the process if the
 * daemon goes, and serves as the progress thread. */
#pragma once

int hf_death_futex_start(int daemon_connection);

/* Call when the process has left its job for good. The thread then ends once main has called pthread_exit, so that it
 * does not keep the process alive. */
void hf_death_futex_note_left(void);
