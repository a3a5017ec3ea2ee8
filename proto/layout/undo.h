/* The undo log takes a job's files back to how they were at a snapshot. launcher/undo/ is the library that keeps it,
 * which the daemon preloads into a job's processes. A job without a flag for snapshots loads it at its first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* "EPOCH:DIRECTORY": the lowest epoch in which changes may be logged, and the log's directory. An epoch is the time
 * from one snapshot to the next. It has the number of the snapshot that began it, or 0 from the job's start. */
#define HF_UNDO_VARIABLE "HOLDFAST_UNDO"
/* Set to the number of the restart if the job goes back to its start. The first process to load the library then undoes
 * the whole log. */
#define HF_UNDO_ALL_VARIABLE "HOLDFAST_UNDO_ALL"

/* The log's directory in a checkpoint directory. */
#define HF_UNDO_FOLDER ".undo"

#define HF_UNDO_LIBRARY "libholdfast_undo.so"
#define HF_UNDO_SYMBOL "holdfast_undo"

enum { HF_UNDO_LOCAL_PATH_BYTES = 64 };

/* Changes to a node's own disk are logged on that node, in a directory whose name follows from the shared one's. */
static inline void hf_undo_local_path(char path[HF_UNDO_LOCAL_PATH_BYTES], const char *shared)
{
    unsigned long long hash = 0;
    for (; *shared; shared++)
        hash = hash * 1099511628211U + (unsigned char)*shared;
    snprintf(path, HF_UNDO_LOCAL_PATH_BYTES, "/var/tmp/holdfast-undo-%016llx", hash);
}

/* What that library offers to the MPI library, as HF_UNDO_SYMBOL. Those from `is_logging` to `note_restored_thread` are
 * async-signal-safe. Those that return text return NULL, or what went wrong. */
struct hf_undo_calls {
    /* If the library was not preloaded, the first makes the program call it, and the second makes it log. */
    const char *(*rebind)(void);
    const char *(*start_logging)(const char *directory);
    bool (*is_logging)(void);
    /* Logs later changes in `epoch`. `directory` is NULL unless the log may have moved. No other thread may run. */
    const char *(*begin_epoch)(uint64_t epoch, const char *directory);
    /* Returns false unless the calling thread has logged a change that it has yet to make, in which case no epoch may
     * begin. The thread then calls `then` once it has made the change. */
    bool (*defer)(void (*then)(void));
    /* Tells the library that the calling thread was restored, and so has another id than glibc thinks. */
    void (*note_restored_thread)(void);
    /* Checks that the log can take the files back to the start of `epoch`. */
    const char *(*check)(uint64_t epoch, bool was_kept);
    const char *(*undo)(uint64_t epoch);
    /* Records that files are about to change without being logged. */
    void (*spoil)(uint64_t epoch);
    void (*forget_before)(uint64_t epoch);
};
