/* The state file: the cluster that this node belongs to, its last members, and the table of nodes with their drains.
 * It is replaced whole, so a power cut leaves the old one or the new. */
#pragma once

#include "standing.pb-c.h"

/* Makes the folder, locks it, and reads the file into the table of nodes and `*last`, which the caller frees. Returns
 * NULL, or a problem that the caller frees. */
char *hf_state_open(const char *directory, Hf__LastView **last);

/* Saves the table of nodes and `last` soon, on a worker thread. */
void hf_state_save(const Hf__LastView *last);

/* Blocks until the latest state given to hf_state_save is on disk. */
void hf_state_flush(void);
