/* The ABI queries, and what a Fortran binding tells the library about its compiler. */
#pragma once

#include "libmpi/core/info.h"

int hf_abi_get_version(int *major, int *minor);
int hf_abi_get_info(struct hf_info **info);

/* The Fortran info, and the booleans of each size, can be set only once. */
int hf_abi_set_fortran_info(const struct hf_info *info);
int hf_abi_get_fortran_info(struct hf_info **info);
int hf_abi_set_fortran_booleans(int size, const void *true_value, const void *false_value);
int hf_abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set);
int hf_status_copy(const void *from, void *to);
