/* The undo log's directories. The log has a folder for each epoch, which is the time from one snapshot to the next.
 * These folders are under two roots: the job's shared directory, and a directory on this node's disk for changes to
 * files that other nodes cannot see. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "proto/layout/undo.h"

enum hf_root { HF_SHARED_ROOT, HF_LOCAL_ROOT, HF_ROOTS };

/* Reads the epoch and the log's directory from the environment. Returns false if this process is to log nothing. */
bool hf_epochs_start(void);
void hf_epochs_set_directory(const char *directory);
void hf_epoch_begin(uint64_t epoch, const char *directory);

/* Returns the epoch in which to log a change now. A process that takes no part in snapshots, such as a rank's child, is
 * not told of new epochs. In such a process the result may be out of date, unless `looks` is set, which searches the
 * log's directory for the newest epoch. */
uint64_t hf_epoch_now(bool looks);

/* Returns a counter that grows whenever an epoch begins. Unlike the epoch's number, it also changes when a restore
 * begins the same epoch again with an empty log. */
uint64_t hf_epoch_stamp(void);

const char *hf_root_path(enum hf_root root);
enum hf_root hf_root_for(bool is_local_file);
bool hf_path_is_in_log(const char *path);

/* These open the folder of a root or of an epoch, and create it if `makes`. They return -1 with errno set on
 * failure. */
int hf_root_open(enum hf_root root, bool makes);
int hf_epoch_open(enum hf_root root, uint64_t epoch, bool makes);

/* Sets `*epoch` to the root's newest epoch that is below `*epoch`. Returns false if there is none. */
bool hf_epoch_before(enum hf_root root, uint64_t *epoch);

/* These set and test the mark of a spoiled epoch: one that cannot be undone, because a change was not logged. */
void hf_epoch_spoil(uint64_t epoch);
bool hf_epoch_is_spoiled(enum hf_root root, uint64_t epoch);

void hf_epoch_empty(int folder);
void hf_epoch_remove(enum hf_root root, uint64_t epoch);
