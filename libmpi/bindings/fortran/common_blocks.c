/* Defines the COMMON blocks that hold MPI_BOTTOM and the like. This file is part of the Fortran libraries, and of
 * libmpifort_common.so, which arguments.c loads so that all shared objects use one copy of the blocks. */
#include "libmpi/bindings/fortran/common_blocks.h"

/* The blocks go in .data, because the linker prefers initialized data to a COMMON symbol. Thus even a shared object
 * that hides its symbols uses these blocks, instead of getting its own copy. The blocks are aligned to 64 bytes because
 * a compiler may access them with vector instructions that need such alignment. */
#define DEFINE(name) __typeof__(name) name __attribute__((aligned(64), section(".data")));
HF_EACH_COMMON_BLOCK(DEFINE)
