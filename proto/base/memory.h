/* What happens when memory runs out in one of util.h's allocators, which never return NULL. */
#pragma once

/* Sets the out-of-memory handler. `make_room` either frees memory, and the allocation is retried, or ends the process.
 * It may be called on any thread. The default handler aborts. */
void hf_memory_set_relief(void (*make_room)(void));
