/* glibc keeps pointers into the vDSO of the process's first life, but another kernel has another vDSO. So the first one
 * is saved as plain memory, and after each restore its entries are made to jump to the new one's. */
#pragma once

#include "libmpi/snapshot/machine.h"

/* The vDSO that this process has now. No thread may be saved while it runs there. */
struct hf_span hf_vdso(void);
bool hf_vdso_is_first(void);

/* Call before the first snapshot. */
void hf_vdso_learn(void);

/* Call in a restored process, before anything reads a clock. */
void hf_vdso_forward_to(struct hf_span now);
