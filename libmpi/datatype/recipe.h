/* Stores a constructor's arguments in the new datatype, as its "recipe", for MPI_Type_get_contents. */
#pragma once

#include "libmpi/datatype/shape.h"

/* Which of MPI_Type_get_contents's arrays an argument goes to. */
enum hf_slot { HF_SLOT_INTEGER, HF_SLOT_ADDRESS, HF_SLOT_LARGE, HF_SLOT_COUNT };

struct hf_argument {
    enum hf_slot slot;
    MPI_Count count;
    struct hf_integers values;
};

struct hf_construction {
    int combiner;
    const struct hf_argument *arguments;
    size_t argument_count;
    struct hf_datatype *const *types;
    MPI_Count type_count;
};

#define HF_SCALAR_ARGUMENT(slot, variable) ((struct hf_argument){slot, 1, HF_INTEGERS(&(variable))})

/* These return the array in which MPI_Type_get_contents reports a count or an address. For a _c constructor (`large`),
 * both go in array_of_large_counts. */
static inline enum hf_slot hf_count_slot(bool large)
{
    return large ? HF_SLOT_LARGE : HF_SLOT_INTEGER;
}

static inline enum hf_slot hf_address_slot(bool large)
{
    return large ? HF_SLOT_LARGE : HF_SLOT_ADDRESS;
}

int hf_type_make(struct hf_shape shape, struct hf_construction construction, struct hf_datatype **type);

/* Describes a call of a constructor that takes one input type, `old`. `arguments` must be an array, not a pointer. */
#define HF_MADE_FROM(combiner, arguments, old) \
    ((struct hf_construction){combiner, arguments, HF_COUNT_OF(arguments), &(old), 1})
