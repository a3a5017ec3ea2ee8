#include "libmpi/datatype/plan.h"

void hf_plan_copy(const struct hf_cursor *cursor, char *flat, size_t size, bool packing)
{
    if (!size)
        return;
    const struct hf_datatype *type = cursor->type;
    char *element = hf_offset(cursor->base, (MPI_Count)cursor->position / type->size * type->extent);
    size_t skip = cursor->position % (size_t)type->size;
    for (; size; element += type->extent) {
        for (const struct hf_run *run = type->plan->runs; run < type->plan->runs + type->plan->run_count; run++) {
            size_t skipped = HF_MIN(skip, run->size), step = HF_MIN(size, run->size - skipped);
            char *typed = element + run->offset + skipped;
            memcpy(packing ? flat : typed, packing ? typed : flat, step);
            skip -= skipped;
            flat += step;
            size -= step;
        }
    }
}
