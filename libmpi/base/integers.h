/* A view of an array of int or of 64-bit integers, so that a call and its _c variant share one implementation. */
#pragma once

#include "libmpi/base/object.h"

struct hf_integers {
    void *values;
    size_t width;
};

#define HF_INTEGERS(array) ((struct hf_integers){(void *)(array), sizeof *(array)})

static inline MPI_Count hf_integer_at(struct hf_integers integers, MPI_Count index)
{
    return integers.width == sizeof(int) ? ((int *)integers.values)[index] : ((MPI_Count *)integers.values)[index];
}

static inline void hf_integer_set(struct hf_integers integers, MPI_Count index, MPI_Count value)
{
    if (integers.width == sizeof(int))
        ((int *)integers.values)[index] = (int)value;
    else
        ((MPI_Count *)integers.values)[index] = value;
}
