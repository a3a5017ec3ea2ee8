/* Walks a type signature, the sequence of a datatype's basic types, by way of its constructor's arguments
 * (`recipe`). */
#pragma once

#include "libmpi/datatype/datatype.h"

struct hf_member {
    const struct hf_datatype *type;
    MPI_Count count;
};

/* Converts `bytes` of an array of `like` to the size of the same data in an array of `type`. The two types have the
 * same signature, but their basic types may differ in size. Only whole basic elements count; `*elements` gets how
 * many. */
MPI_Count hf_matching_bytes(const struct hf_datatype *type, const struct hf_datatype *like, MPI_Count bytes,
                            MPI_Count *elements);

/* The datatype at `index` among those that `type` was constructed from, and how many of it one `type` contains. `index`
 * must be below `recipe.type_count`, which is 0 for a basic type. `type` must not be empty. */
static inline struct hf_member hf_member_of(const struct hf_datatype *type, MPI_Count index)
{
    const struct hf_recipe *recipe = &type->recipe;
    const struct hf_datatype *member = recipe->types[index];
    if (recipe->combiner == MPI_COMBINER_STRUCT)
        return (struct hf_member){member, recipe->large ? recipe->large[1 + index] : recipe->integers[1 + index]};
    return (struct hf_member){member, recipe->combiner == MPI_COMBINER_NAMED ? 1 : type->size / member->size};
}
