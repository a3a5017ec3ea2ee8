/* Charges heap memory and processor time to the simulated node whose turn it is. */
#pragma once

#include <stdint.h>

struct meter {
    int64_t bytes, most_bytes; /* both stay 0 under a sanitizer, which has the allocator */
    uint64_t turn_ns, longest_turn_ns;
};

/* Returns the meter that ran until now. With NULL, none runs. */
struct meter *meter_switch_to(struct meter *meter);

/* Also stops the meter. */
void meter_end_turn(void);
