/* Starts the progress thread. It holds the death futex, a robust futex in the mailbox that the kernel releases as soon
 * as the process dies, long before a large address space is torn down. The thread also kills the process if the daemon
 * goes. */
#pragma once

int hf_death_futex_start(int daemon_connection);

/* Call when the process has finalized and can never use MPI again. If main calls or has called pthread_exit, the
 * progress thread then ends too, so that it does not keep the process alive. */
void hf_death_futex_note_left(void);
