/* The shared memory of a few freed windows stays open. A program that makes the same window again, as many do in each
 * step, then needs neither the daemon nor the kernel. */
#pragma once

#include "libmpi/rma/window.h"

/* Keeps the memory of a window that all its ranks have freed, or else returns false. */
bool hf_spare_keep(const struct hf_win *win, MPI_Aint own_size);

/* Takes out memory that had a like window. Its key is 0 if there is none. */
struct hf_shared_memory hf_spare_take(struct hf_group *group, int flavor, MPI_Aint own_size);

/* Unmaps the memory, if there is any, and tells the daemon. */
void hf_shared_memory_close(struct hf_shared_memory *memory);

void hf_spares_drop(void);
