#include "libmpi/env/stacks.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/snapshot/threads.h"

enum { THREAD_LIMIT = 256 };

/* The main thread's is the first. */
static struct hf_stack *stacks;
static atomic_size_t other_threads;

static void note_own_stack(void)
{
    size_t index = gettid() == getpid() ? 0 : ++other_threads;
    if (index < THREAD_LIMIT)
        hf_stack_of_interrupted(&stacks[index]);
}

void hf_stacks_list(struct hf_inspection *inspection)
{
    stacks = hf_allocate(THREAD_LIMIT * sizeof *stacks);
    other_threads = 0;
    hf_threads_visit(note_own_stack);
    for (size_t i = 0; i < THREAD_LIMIT && i <= other_threads; i++)
        if (stacks[i].depth)
            hf_inspection_add_stack(inspection, &stacks[i], !i);
    free(stacks);
}
