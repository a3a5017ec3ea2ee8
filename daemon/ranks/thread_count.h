/* How many threads a program's environment asks for. Bound to one core, they would all share it. */
#pragma once

#include "types.pb-c.h"

/* At least 1. */
uint32_t hf_thread_count(const Hf__App *app);
