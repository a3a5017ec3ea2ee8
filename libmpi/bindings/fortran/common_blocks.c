/* Part of the Fortran libraries, and also a library of its own; see share_common_blocks in arguments.c. */
#include "libmpi/bindings/fortran/common_blocks.h"

/* The linker lets initialized data take the place of a COMMON block, so a module that hides its symbols has no copy of
 * its own. A compiler may align the blocks for its widest vectors. */
#define DEFINE(name) __typeof__(name) name __attribute__((aligned(64), section(".data")));
HF_EACH_COMMON_BLOCK(DEFINE)
