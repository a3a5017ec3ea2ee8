/* Writes checkpoint versions to the checkpoint directory, in a thread. Each part is written by its first live holder,
 * into a folder that ends in ".partial". The daemon that finds all parts there commits the version by renaming the
 * folder, and removes all older versions but one. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Starts writing the parts whose first live holder is this daemon, except those that it has started before. */
void hf_disk_save(struct hf_job *job, const Hf__Version *version);
