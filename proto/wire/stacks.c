#include "proto/wire/stacks.h"

#include "proto/wire/message.h"

void hf_stacks_merge(Hf__Stack ***list, size_t *count, struct hf_map *index, const Hf__Stack *stack)
{
    uint64_t hash = (uint64_t)stack->main;
    for (size_t i = 0; i < stack->n_frames; i++)
        hash = hf_hash_text(hash, stack->frames[i]);
    Hf__Stack *equal = hf_map_get(index, hash);
    if (!equal) {
        Hf__Stack without_threads = *stack;
        without_threads.n_processes = 0;
        hf_map_put(index, hash, equal = *HF_APPEND(*list, *count) = hf_message_copy(&without_threads));
    }
    for (size_t i = 0; i < stack->n_processes; i++)
        *HF_APPEND(equal->processes, equal->n_processes) = stack->processes[i];
}
