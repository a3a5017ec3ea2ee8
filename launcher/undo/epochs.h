/* Where the log is. It has a folder for each epoch, in each of two roots: the job's own directory, and a folder on this
 * node's disk for the files that other nodes cannot see. */
#pragma once

#include <limits.h>
#include <stddef.h>

#include "proto/layout/undo.h"

enum hf_root { HF_SHARED_ROOT, HF_LOCAL_ROOT, HF_ROOTS };

/* Reads the environment. Returns false if this process is to log nothing. */
bool hf_epochs_start(void);
void hf_epochs_set_directory(const char *directory);
void hf_epoch_begin(uint64_t epoch, const char *directory);

/* The epoch in which a change is logged now. Without `looks`, a process that takes no part in snapshots may get an
 * earlier one. */
uint64_t hf_epoch_now(bool looks);

/* Changes whenever an epoch begins. A restore begins one again, with an empty log. */
uint64_t hf_epoch_stamp(void);

const char *hf_root_path(enum hf_root root);
enum hf_root hf_root_for(bool is_local_file);
bool hf_path_is_in_log(const char *path);

/* These return a folder's descriptor, or -1 with errno set. */
int hf_root_open(enum hf_root root, bool makes);
int hf_epoch_open(enum hf_root root, uint64_t epoch, bool makes);

/* Finds the newest of the root's epochs below `*epoch`. Returns false if there is none. */
bool hf_epoch_before(enum hf_root root, uint64_t *epoch);

/* An epoch is spoiled if a change in it could not be logged. */
void hf_epoch_spoil(uint64_t epoch);
bool hf_epoch_is_spoiled(enum hf_root root, uint64_t epoch);

void hf_epoch_empty(int folder);
void hf_epoch_remove(enum hf_root root, uint64_t epoch);
