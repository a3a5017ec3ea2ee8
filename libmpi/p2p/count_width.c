/* The standard gives MPI_Psend_init and MPI_Precv_init an MPI_Count, but the Forum's ABI header gives them an int, and
 * programs built with either header call the same symbol. An int leaves the upper half of its register undefined. So a
 * count that is not a plain int is believed only if the process has memory where that much data would be. */
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/p2p/partitioned.h"

static bool is_mapped(const char *start, MPI_Count size)
{
    uintptr_t into_page = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    return !msync(hf_offset(start, -(MPI_Count)into_page), (size_t)size + into_page, MS_ASYNC);
}

MPI_Count hf_count_of_either_width(const void *buffer, int partitions, MPI_Count count, const struct hf_datatype *type)
{
    if (count >= INT_MIN && count <= INT_MAX)
        return count;
    MPI_Count elements, span;
    if (count < 0 || __builtin_mul_overflow(count, partitions, &elements) ||
        __builtin_mul_overflow(elements, type->extent, &span))
        return (int)count;
    const char *start = hf_offset(buffer, type->true_lower_bound);
    /* Elements that are not dense may have unmapped gaps between them. */
    bool plausible = type->dense ? is_mapped(start, span) : is_mapped(hf_offset(start, span - type->extent), 1);
    return plausible ? count : (int)count;
}
