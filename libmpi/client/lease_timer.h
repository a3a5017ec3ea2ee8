/* Has the kernel stop this process once its node's lease has run out, before the calling thread runs another
 * instruction. The daemon would pause the rank too, but if the whole node was frozen, the rank may run before the
 * daemon does.
 *
 * The daemon keeps a timerfd armed to the lease's end, so a rank that is stopped, traced or starved has nothing to
 * renew. A chain of io_uring requests waits for that timer, and writes to a pipe whose O_ASYNC signal is SIGSTOP. The
 * kernel runs those requests on the thread's way back to user mode. A POSIX timer would not do: SIGCONT discards its
 * pending SIGSTOP, and any signal that can be caught would cut the program's sleeps short. */
#pragma once

/* Sets up the stop on `timer`, the daemon's timerfd, and closes both descriptors. Each stop increments `stops`, an
 * eventfd, which tells the daemon to send SIGCONT if the lease is renewed. Where io_uring is forbidden, this process
 * relies on the daemon's reaper process to stop it. */
void hf_lease_timer_arm(int timer, int stops);
