/* The library's own thread. It holds a robust futex in the control block, which the kernel releases the moment the
 * process dies, long before a large address space is torn down. It also kills the process if the daemon goes, and is
 * the program's progress thread. */
#pragma once

int hf_death_futex_start(int daemon_connection);
