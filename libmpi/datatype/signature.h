/* A type's signature, which is the sequence of its basic types, read from its recipe one level at a time. */
#pragma once

#include "libmpi/datatype/datatype.h"

struct hf_member {
    const struct hf_datatype *type;
    MPI_Count count;
};

/* Sets `*elements` to the number of whole basic elements in the first `bytes` of an array of `like`, and returns their
 * size in an array of `type`. The two types have the same signature, but their basic types may differ in size. */
MPI_Count hf_matching_bytes(const struct hf_datatype *type, const struct hf_datatype *like, MPI_Count bytes,
                            MPI_Count *elements);

/* Entry `index` of a non-empty type's signature, of `recipe.type_count` entries. A basic type has none. */
static inline struct hf_member hf_member_of(const struct hf_datatype *type, MPI_Count index)
{
    const struct hf_recipe *recipe = &type->recipe;
    const struct hf_datatype *member = recipe->types[index];
    if (recipe->combiner == MPI_COMBINER_STRUCT)
        return (struct hf_member){member, recipe->large ? recipe->large[1 + index] : recipe->integers[1 + index]};
    return (struct hf_member){member, recipe->combiner == MPI_COMBINER_NAMED ? 1 : type->size / member->size};
}
