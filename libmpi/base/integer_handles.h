/* The integers that stand for handles in Fortran and in MPICH's ABI. Like extensions.h, it is for the bindings too. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A handle whose value is below this is predefined. Any other handle is the address of its object. */
enum { HF_PREDEFINED_HANDLES = 1024 };

/* The range of integers that MPI_Comm_toint and the similar calls return for handles that are not predefined. The
 * standard ABI reserves the integers below this range, and the binding for MPICH's ABI uses an int's top two bits. */
enum { HF_FIRST_INTEGER = 4096, HF_LAST_INTEGER = (1 << 30) - 1 };

/* The objects that have an integer, by its low bits. It is read without the library's lock, so a table that has been
 * outgrown is never freed. */
struct hf_handle_table {
    unsigned mask;
    const struct hf_handle_table *smaller;
    struct hf_handle_slot {
        int integer; /* 0 in a free slot */
        void *object;
    } slots[];
};

/* From the inside out: Fortran may call another ABI, which calls the standard one. */
enum hf_binding_kind { HF_FOREIGN_BINDING, HF_FORTRAN_BINDING, HF_BINDING_KINDS };

extern struct hf_for_bindings {
    const struct hf_handle_table *_Atomic handles;
    /* Looks for a complete request where MPI_Waitany looks first, and returns its index or -1. A binding then need not
     * convert the others. It takes either `handles`, or `integers` that have `extra_bits` set. */
    int (*find_complete)(int count, const void *handles, const int integers[], int extra_bits);
    /* Set under `mpiexec --profile`, which charges a call to the program and not to the binding that passes it on. */
    void (*note_caller)(enum hf_binding_kind kind, const void *caller);
} MPIX_For_bindings __attribute__((weak, visibility("default")));

#define HF_NOTE_CALLER(kind)                                  \
    if (__builtin_expect(!!MPIX_For_bindings.note_caller, 0)) \
    MPIX_For_bindings.note_caller(kind, __builtin_return_address(0))

/* MPI_Waitany looks at all of this many requests. */
enum { HF_FEW_REQUESTS = 32 };

static inline int hf_find_complete(int count, const void *handles, const int integers[], int extra_bits)
{
    return count > HF_FEW_REQUESTS && (handles || integers)
               ? MPIX_For_bindings.find_complete(count, handles, integers, extra_bits)
               : -1;
}

/* Returns NULL for an integer that stands for nothing. No two objects have the same one, even if their kinds differ. */
static inline __attribute__((always_inline)) void *hf_handle_from_int(int integer)
{
    if ((unsigned)integer < HF_FIRST_INTEGER)
        return (void *)(uintptr_t)integer;
    const struct hf_handle_table *table = MPIX_For_bindings.handles;
    const struct hf_handle_slot *slot = &table->slots[(unsigned)integer & table->mask];
    return slot->integer == integer ? slot->object : NULL;
}
