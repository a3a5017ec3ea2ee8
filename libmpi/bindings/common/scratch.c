#include "libmpi/bindings/common/scratch.h"

#include <stdlib.h>

struct hf_scratch_block {
    struct hf_scratch_block *next;
    void *memory;
};

void *hf_scratch_take(struct hf_scratch *scratch, long count, size_t size)
{
    size_t wanted = (size_t)HF_MAX(count, 0), bytes;
    if (!__builtin_mul_overflow(wanted, size, &bytes) && bytes <= sizeof scratch->room - scratch->used) {
        void *memory = scratch->room + scratch->used;
        scratch->used += (bytes + 15) & ~(size_t)15;
        return memory;
    }
    struct hf_scratch_block block = {scratch->blocks, hf_reallocate(NULL, wanted, size)};
    scratch->blocks = hf_duplicate(&block, sizeof block);
    return block.memory;
}

void hf_scratch_free(struct hf_scratch *scratch)
{
    for (struct hf_scratch_block *block; (block = scratch->blocks); free(block)) {
        scratch->blocks = block->next;
        free(block->memory);
    }
}
