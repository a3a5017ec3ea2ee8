/* --timeout. */
#pragma once

#include <stdint.h>

/* Cancels the job after this long. 0 is no limit. */
void hf_time_limit_start(uint64_t limit_ms);
