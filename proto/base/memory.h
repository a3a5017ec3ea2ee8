/* Lets a program choose what happens when hf_allocate and its kin (util.h), which never return NULL, run out of
 * memory. */
#pragma once

/* Sets the out-of-memory handler. `make_room` must free some memory or end the process; if it returns, the allocation
 * is retried. It may be called on any thread. The default handler aborts. */
void hf_memory_set_relief(void (*make_room)(void));
