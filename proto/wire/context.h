/* A context id separates one communicator's messages from another's. Its high bits are the id of the process that
 * proposed it, and its low bits that process's counter. */
#pragma once

#include <stdint.h>

/* A communicator owns HF_CONTEXTS_PER_COMM consecutive contexts. The first is a multiple of that number. */
enum { HF_CONTEXTS_PER_COMM = 4, HF_CONTEXT_COUNTER_BITS = 40 };

/* Returns the context of the MPI_COMM_WORLD whose first process is `proc`. The contexts that `proc` itself proposes
 * come after this one. */
static inline uint64_t hf_context_of_world(uint32_t proc)
{
    return (uint64_t)proc << HF_CONTEXT_COUNTER_BITS | HF_CONTEXTS_PER_COMM;
}

/* The first context of the communicator that owns `context`. */
static inline uint64_t hf_context_base(uint64_t context)
{
    return context - context % HF_CONTEXTS_PER_COMM;
}

static inline uint64_t hf_context_count(uint64_t context)
{
    return context & (((uint64_t)1 << HF_CONTEXT_COUNTER_BITS) - 1);
}
