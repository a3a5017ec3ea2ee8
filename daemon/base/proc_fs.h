/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Gets the wait status of a process that is exiting and is not yet reaped. Returns false for any other process. */
bool hf_proc_fs_exit_status(pid_t pid, int *status);

/* Whether the process has a handler for the signal. */
bool hf_proc_fs_catches(pid_t pid, int number);

/* Whether the process has no environment to read just now, as in the middle of exec or exit. */
bool hf_proc_fs_is_changing(pid_t pid);
