/* A standing daemon's key. While that changes, the new one is in a second file, whose name has ".new" added.
 *
 * The functions that return text return NULL, or an error message that the caller frees. */
#pragma once

#include "admin.pb-c.h"
#include "proto/wire/archive.h"

/* Reads the files, and sets up TLS. */
char *hf_keys_start(const char *path);

/* Takes one step of a change, and tells the daemon `asker` when that is on disk. */
void hf_keys_change(uint64_t asker, const Hf__Rekey *step);

/* Loading only checks that hf_keys_start has read the same key as before. */
void hf_keys_serialize(struct hf_archive *archive);
