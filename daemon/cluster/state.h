/* The state file records which cluster this node belongs to, that cluster's last members, and the table of nodes, with
 * which are drained. The file is replaced atomically, so a power cut leaves either the old one or the new. */
#pragma once

#include "proto/wire/archive.h"
#include "standing.pb-c.h"

/* Creates and locks the state folder, and reads the state file into the table of nodes and `*last`, the last saved
 * view. The caller frees `*last`. Returns NULL, or an error message that the caller frees. */
char *hf_state_open(const char *directory, Hf__LastView **last);

/* Saves the table of nodes and `last` soon, on a worker thread. */
void hf_state_save(const Hf__LastView *last);

/* Blocks until the latest state given to hf_state_save is on disk. */
void hf_state_flush(void);

/* Loading takes the place of hf_state_open. */
void hf_state_serialize(struct hf_archive *archive);
