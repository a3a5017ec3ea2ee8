/* Call stacks. These functions do not allocate, so a signal handler may use them. */
#pragma once

#include "proto/base/util.h"
#include "proto/wire/location.h"

struct hf_stack {
    size_t depth;
    uintptr_t frames[HF_STACK_DEPTH]; /* innermost first; each is within the instruction that is being executed */
};

/* In a signal handler, gives the stack of the code that the signal has interrupted. */
void hf_stack_of_interrupted(struct hf_stack *stack);

/* A loaded program or library. */
struct hf_module {
    uintptr_t base, start, end;
    const char *name; /* empty for the program */
    const uint8_t *build_id;
    size_t build_id_bytes;
};

/* Gives all zeros but for an empty name if the address is in none. */
struct hf_module hf_module_at(uintptr_t address);

void hf_location_of(uintptr_t address, char location[HF_LOCATION_BYTES]);
