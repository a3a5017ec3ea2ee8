/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads the start of /proc/PID/`name` as a string. Returns false if there is nothing to read. */
bool hf_proc_fs_read(pid_t pid, const char *name, char *text, size_t room);

struct hf_process_usage {
    bool stopped; /* by a signal or a debugger */
    uint32_t threads;
    uint64_t cpu_ms, resident_bytes;
};

/* Returns all zeroes for a process that is gone. */
struct hf_process_usage hf_proc_fs_usage(pid_t pid);

/* Gets the wait status of a process that is exiting and is not yet reaped. Returns false for any other process. */
bool hf_proc_fs_exit_status(pid_t pid, int *status);

/* Whether the process has a handler for the signal. */
bool hf_proc_fs_catches(pid_t pid, int number);

/* Whether the process has no environment to read just now, as in the middle of exec or exit. */
bool hf_proc_fs_is_changing(pid_t pid);
