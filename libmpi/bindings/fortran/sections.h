/* Buffers as mpi_f08 passes them: array sections, which need not be contiguous. A call treats the section's elements as
 * if they were contiguous. Where it has one count and datatype for the buffer, a datatype describes the section in
 * place. Otherwise it works on a copy. */
#pragma once

#include "libmpi/bindings/fortran/glue.h"

enum { HF_HIGHEST_RANK = 15 };
enum { HF_TYPE_INTEGER = 1, HF_TYPE_LOGICAL, HF_TYPE_REAL, HF_TYPE_COMPLEX, HF_TYPE_DERIVED, HF_TYPE_CHARACTER };

/* GFortran's descriptor, since version 8. Only `rank` dimensions are there. */
struct hf_section {
    char *base;
    size_t offset;
    size_t element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides, in bytes */
    struct hf_dimension {
        ptrdiff_t stride, lower_bound, upper_bound;
    } dimensions[HF_HIGHEST_RANK];
};

/* What one call has made for its buffers. All zeroes is nothing. */
struct hf_sections {
    struct hf_copy *copies;
    MPI_Datatype types[3];
    int type_count;
    int refusal; /* an error code; the call must not be made */
};

/* For a call that needs only the first element's address. */
void *hf_section_address(const struct hf_section *section);

/* For a call that keeps using the whole array as contiguous memory. */
void *hf_section_whole(struct hf_sections *sections, const struct hf_section *section);

/* With `written`, what the operation changed in the copy is written back when it completes. */
void *hf_section_copy(struct hf_sections *sections, const struct hf_section *section, bool written);

enum hf_section_use {
    HF_SECTION_WRITTEN = 1,
    HF_SECTION_UNWATCHED = 2, /* no request reports the operation's completion */
    HF_SECTION_TYPED = 4,     /* the call reduces or converts the data, so bytes will not do */
};

/* May replace the count and the type. `uses` are of enum hf_section_use. */
void *hf_section_describe(struct hf_sections *sections, const struct hf_section *section, MPI_Count *count,
                          MPI_Datatype *type, int uses);

/* Likewise, for a partitioned call, whose count is that of one partition. */
void *hf_section_partitions(struct hf_sections *sections, const struct hf_section *section, int partitions,
                            MPI_Count *count, MPI_Datatype *type);

/* After the call. Copies last until `request` completes, unless that is MPI_REQUEST_NULL. */
void hf_sections_finish(struct hf_sections *sections, MPI_Request request, bool persistent);

/* copies.c. The first returns NULL when the heap is full. */
struct hf_copy *hf_copy_make(const struct hf_section *section, bool written, struct hf_copy *next);
void *hf_copy_data(struct hf_copy *copy);
void hf_copies_finish(struct hf_copy *copies, MPI_Request request, bool persistent);

/* For calls that start, complete and free requests. `requests` are as they were passed, and `now` as the call left
 * them. */
void hf_copies_refresh(const int *requests, long count);
void hf_copies_settle(const int *requests, const MPI_Request *now, long count);
void hf_copies_abandon(int request);

static inline ptrdiff_t hf_section_extent(const struct hf_section *section, int dimension)
{
    return HF_MAX(section->dimensions[dimension].upper_bound - section->dimensions[dimension].lower_bound + 1, 0);
}

static inline ptrdiff_t hf_section_stride(const struct hf_section *section, int dimension)
{
    return section->dimensions[dimension].stride * (section->span ? section->span : (ptrdiff_t)section->element_size);
}

static inline ptrdiff_t hf_section_elements(const struct hf_section *section)
{
    ptrdiff_t count = 1;
    for (int i = 0; i < section->rank; i++)
        count *= hf_section_extent(section, i);
    return count;
}
