/* Kernels: the loops that apply the predefined reduction operations to arrays of predefined types. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* out[i] = left[i] op right[i]. `out` may be either input, and none need be aligned. */
typedef void hf_kernel(const void *left, const void *right, void *out, size_t count);

/* One operation's kernels, indexed by element type (enum hf_scalar). An entry is NULL if the type is not supported. */
typedef hf_kernel *const hf_kernels[HF_SCALAR_COUNT];

extern hf_kernels hf_sum_kernels, hf_prod_kernels, hf_min_kernels, hf_max_kernels, hf_band_kernels, hf_bor_kernels,
    hf_bxor_kernels, hf_land_kernels, hf_lor_kernels, hf_lxor_kernels, hf_minloc_kernels, hf_maxloc_kernels;
