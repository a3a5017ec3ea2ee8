/* A datatype's copy plan: the runs of bytes in one element, in type-map order. */
#pragma once

#include "libmpi/datatype/datatype.h"

struct hf_plan {
    size_t run_count;
    struct hf_run {
        MPI_Count offset;
        size_t size;
    } runs[2];
};
