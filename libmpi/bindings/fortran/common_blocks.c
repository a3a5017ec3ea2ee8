/* Defines the COMMON blocks, in the Fortran libraries and in libmpifort_common.so (see share_common_blocks). */
#include "libmpi/bindings/fortran/common_blocks.h"

/* The blocks go in .data, since the linker prefers initialized data to a COMMON symbol: a module that hides its symbols
 * then gets no copy of its own. A compiler may assume that they are aligned for its widest vectors. */
#define DEFINE(name) __typeof__(name) name __attribute__((aligned(64), section(".data")));
HF_EACH_COMMON_BLOCK(DEFINE)
