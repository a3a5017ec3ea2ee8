/* What a program does when the heap refuses an allocation that util.h has promised. */
#pragma once

/* `make_room` frees some memory, and the allocation is tried again, or it ends the process. Any thread may call it.
 * Without one, the process aborts. */
void hf_memory_set_relief(void (*make_room)(void));
