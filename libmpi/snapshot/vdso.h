/* Keeps calls into the vDSO working after a restore. glibc has pointers into the vDSO that the process started with,
 * but a restored process gets a new vDSO, perhaps from another kernel. So the original is saved as plain memory, and
 * each restore patches its functions to jump to the new vDSO's. */
#pragma once

#include "libmpi/snapshot/machine.h"

/* Returns the addresses of the current vDSO. A thread must not be saved while it runs there, since a restore replaces
 * that code. */
struct hf_span hf_vdso(void);
bool hf_vdso_is_first(void);

/* Records where the original vDSO and its functions are. Call it before the first snapshot. */
void hf_vdso_learn(void);

/* Makes the original vDSO's functions jump to those of the vDSO at `now`. Call it in a restored process, before
 * anything reads a clock. */
void hf_vdso_forward_to(struct hf_span now);
