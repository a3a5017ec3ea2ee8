/* A context id separates one communicator's messages from another's. Its high bits are the id of the process that chose
 * it, and its low bits come from a counter in that process, so no two processes choose the same one. */
#pragma once

#include <stdint.h>

/* A communicator owns HF_CONTEXTS_PER_COMM consecutive context ids, starting at a multiple of HF_CONTEXTS_PER_COMM. */
enum { HF_CONTEXTS_PER_COMM = 4, HF_CONTEXT_COUNTER_BITS = 40 };

/* Returns the context id of the MPI_COMM_WORLD whose first process is `proc`. The ids that `proc` chooses for other
 * communicators are all higher. */
static inline uint64_t hf_context_of_world(uint32_t proc)
{
    return (uint64_t)proc << HF_CONTEXT_COUNTER_BITS | HF_CONTEXTS_PER_COMM;
}

/* Returns the first context id of the communicator that owns `context`. */
static inline uint64_t hf_context_base(uint64_t context)
{
    return context - context % HF_CONTEXTS_PER_COMM;
}

static inline uint64_t hf_context_count(uint64_t context)
{
    return context & (((uint64_t)1 << HF_CONTEXT_COUNTER_BITS) - 1);
}
