/* Walks a type signature, the sequence of a datatype's basic types. The signature is not stored, but is worked out from
 * the constructor arguments that each type keeps in `recipe`. */
#pragma once

#include "libmpi/datatype/datatype.h"

struct hf_member {
    const struct hf_datatype *type;
    MPI_Count count;
};

/* Returns how many bytes of an array of `type` hold the same data as the first `bytes` bytes of an array of `like`. The
 * types have the same signature, but their basic types may differ in size. A partial basic element is not counted.
 * `*elements` gets the number of whole ones. */
MPI_Count hf_matching_bytes(const struct hf_datatype *type, const struct hf_datatype *like, MPI_Count bytes,
                            MPI_Count *elements);

/* Returns input datatype number `index` of the constructor that made `type`, and how many copies of it `type` contains.
 * `index` must be below `recipe.type_count`, which is 0 for a basic type. `type` must not be empty. */
static inline struct hf_member hf_member_of(const struct hf_datatype *type, MPI_Count index)
{
    const struct hf_recipe *recipe = &type->recipe;
    const struct hf_datatype *member = recipe->types[index];
    if (recipe->combiner == MPI_COMBINER_STRUCT)
        return (struct hf_member){member, recipe->large ? recipe->large[1 + index] : recipe->integers[1 + index]};
    return (struct hf_member){member, recipe->combiner == MPI_COMBINER_NAMED ? 1 : type->size / member->size};
}
