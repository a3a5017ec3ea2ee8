/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For one that is exiting and has not been reaped: its status, as wait will give it. */
bool hf_proc_fs_exit_status(pid_t pid, int *status);

/* Whether it has a handler for the signal. */
bool hf_proc_fs_catches(pid_t pid, int number);

/* Whether it has no environment to read just now, as in the middle of exec or exit. */
bool hf_proc_fs_is_changing(pid_t pid);
