/* The library's own thread. It holds a robust futex on the board, which the kernel releases the moment the process
 * dies, long before a large address space is torn down. It also kills the process if the daemon goes, and is
 * the program's deputy. */
#pragma once

int hf_lifeline_start(int daemon_connection);
