/* Sets of processors, used instead of cpu_set_t. A cpu_set_t holds only 1,024 processors, and sched_getaffinity rejects
 * it on a larger machine. */
#pragma once

#include <sched.h>
#include <stdbool.h>

enum { HF_PROCESSOR_LIMIT = 8192 };

struct hf_processors {
    cpu_set_t sets[HF_PROCESSOR_LIMIT / CPU_SETSIZE];
};

static inline void hf_processors_add(struct hf_processors *processors, int number)
{
    CPU_SET_S(number, sizeof *processors, processors->sets);
}

static inline bool hf_processors_have(const struct hf_processors *processors, int number)
{
    return CPU_ISSET_S(number, sizeof *processors, processors->sets);
}

/* Gets the processors that a process may run on. A pid of 0 is the calling thread. */
static inline bool hf_processors_of(pid_t pid, struct hf_processors *processors)
{
    return !sched_getaffinity(pid, sizeof *processors, processors->sets);
}

static inline void hf_processors_bind_to(const struct hf_processors *processors)
{
    sched_setaffinity(0, sizeof *processors, processors->sets);
}
