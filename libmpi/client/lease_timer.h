/* Makes the kernel stop this process when its node's lease runs out, since the node may then have been evicted. The
 * thread that armed the timer runs no further instruction. The daemon also pauses its ranks at that time, but that is
 * not enough: after a freeze of the whole node, a rank may run before the daemon does.
 *
 * The daemon keeps a timerfd set to the lease's end. The rank renews nothing itself, so it does not matter if the rank
 * is stopped, traced or starved. A chain of io_uring requests waits for that timer, and writes to a pipe whose O_ASYNC
 * signal is SIGSTOP. The kernel runs those requests on the thread's way back to user mode. A POSIX timer would not do:
 * if it sent SIGSTOP, a SIGCONT would discard that signal while pending, and if it sent a signal that can be caught, it
 * would cut the program's sleeps short. */
#pragma once

/* Arranges for this process to be stopped when `timer`, the daemon's timerfd, expires. Each stop increments the eventfd
 * `stops`, which tells the daemon to send SIGCONT if the lease is renewed. Closes both descriptors. Where io_uring is
 * forbidden, the daemon's watchdog process (the reaper) has to stop this process instead. */
void hf_lease_timer_arm(int timer, int stops);
