/* The grace period: how long a job's processes get to exit after a signal, before they are killed with SIGKILL. */
#pragma once

#include "types.pb-c.h"

enum { HF_DEFAULT_GRACE_MS = 30 * 1000 };

static inline uint64_t hf_grace_ms(const Hf__JobSpec *spec)
{
    return spec->grace_ms ? spec->grace_ms : HF_DEFAULT_GRACE_MS;
}
