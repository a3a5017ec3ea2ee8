/* Writes versions to the checkpoint directory, away from the loop. Each part is written by its first live holder, into
 * a folder that ends in ".partial". Whoever finds all parts there commits the version by renaming the folder, and
 * removes what is older than the version before. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Writes the parts that fall to this daemon, and that it has not seen to before. */
void hf_disk_save(struct hf_job *job, const Hf__Version *version);
