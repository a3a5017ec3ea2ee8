/* The loops behind the predefined operations. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* out[i] = left[i] op right[i]. `out` may be either input, and none need be aligned. */
typedef void hf_kernel(const void *left, const void *right, void *out, size_t count);

/* An operation's kernel for each hf_scalar, or NULL. */
typedef hf_kernel *const hf_kernels[HF_SCALAR_COUNT];

extern hf_kernels hf_sum_kernels, hf_prod_kernels, hf_min_kernels, hf_max_kernels, hf_band_kernels, hf_bor_kernels,
    hf_bxor_kernels, hf_land_kernels, hf_lor_kernels, hf_lxor_kernels, hf_minloc_kernels, hf_maxloc_kernels;
