/* The undo log takes a job's files back to how they were at a snapshot. The library in launcher/undo/ writes the log.
 * The daemon preloads that library if the job was started with an option for snapshots. Any other job loads the library
 * at its first snapshot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* This environment variable is "EPOCH:DIRECTORY": the lowest epoch in which changes may be logged, and the log's
 * directory. An epoch is the time from one snapshot to the next. Its number is that of the snapshot that began it, or 0
 * for the time before the first snapshot. */
#define HF_UNDO_VARIABLE "HOLDFAST_UNDO"
/* This environment variable is set, to the restart's number, if the job goes back to its start. The first process to
 * load the undo library then undoes the whole log. */
#define HF_UNDO_ALL_VARIABLE "HOLDFAST_UNDO_ALL"

/* The name of the log's directory within a checkpoint directory. */
#define HF_UNDO_FOLDER ".undo"

#define HF_UNDO_LIBRARY "libholdfast_undo.so"
#define HF_UNDO_SYMBOL "holdfast_undo"

enum { HF_UNDO_LOCAL_PATH_BYTES = 64 };

/* Sets `path` to the directory in which a node logs changes to files on its own disk. The name is a hash of `shared`,
 * the log's directory that all nodes share. */
static inline void hf_undo_local_path(char path[HF_UNDO_LOCAL_PATH_BYTES], const char *shared)
{
    unsigned long long hash = 0;
    for (; *shared; shared++)
        hash = hash * 1099511628211U + (unsigned char)*shared;
    snprintf(path, HF_UNDO_LOCAL_PATH_BYTES, "/var/tmp/holdfast-undo-%016llx", hash);
}

/* The functions that the undo library exports to the MPI library, under the name HF_UNDO_SYMBOL. Those from
 * `is_logging` to `note_restored_thread` are async-signal-safe. Those that return text return NULL on success, or else
 * what went wrong. */
struct hf_undo_calls {
    /* These two start an undo library that was not preloaded. `rebind` redirects the program's file calls to the
     * library's wrappers, and `start_logging` makes the wrappers log to `directory`. */
    const char *(*rebind)(void);
    const char *(*start_logging)(const char *directory);
    bool (*is_logging)(void);
    /* Begins `epoch`, in which all later changes are logged. `directory` is the log's new directory, or NULL to keep
     * the present one. The process's other threads must be stopped. */
    const char *(*begin_epoch)(uint64_t epoch, const char *directory);
    /* Returns true if the calling thread is in the middle of logging and making a change to a file. In that case the
     * thread will call `then` once the change is made, and no epoch may begin before that. */
    bool (*defer)(void (*then)(void));
    /* Tells the undo library that the calling thread was restored, so its thread id is no longer the one that glibc has
     * cached. */
    void (*note_restored_thread)(void);
    /* Checks that the log can take the files back to the start of `epoch`. `was_kept` says whether the job was logging
     * its changes when that epoch began. */
    const char *(*check)(uint64_t epoch, bool was_kept);
    const char *(*undo)(uint64_t epoch);
    /* Marks `epoch` as impossible to undo, because files are about to change without being logged. */
    void (*spoil)(uint64_t epoch);
    void (*forget_before)(uint64_t epoch);
};
