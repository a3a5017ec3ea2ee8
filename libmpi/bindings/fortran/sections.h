/* Handles the buffers that mpi_f08 passes, which are array sections and need not be contiguous. An MPI call must treat
 * the section's elements as if they were contiguous. If the call has one count and one datatype for the buffer, those
 * two arguments are replaced by a derived datatype that skips the gaps. Otherwise the call gets a contiguous copy. */
#pragma once

#include "libmpi/bindings/fortran/glue.h"

enum { HF_HIGHEST_RANK = 15 };
enum { HF_TYPE_INTEGER = 1, HF_TYPE_LOGICAL, HF_TYPE_REAL, HF_TYPE_COMPLEX, HF_TYPE_DERIVED, HF_TYPE_CHARACTER };

/* GFortran's array descriptor, since version 8. Only the first `rank` entries of `dimensions` exist. */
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

/* The temporary copies and datatypes that one MPI call needs for its array sections. It starts zeroed. */
struct hf_sections {
    struct hf_copy *copies;
    MPI_Datatype types[3];
    int type_count;
    int refusal; /* if not 0, the error code to raise instead of making the MPI call */
};

/* Returns the address of the section's first element, without checking for gaps. */
void *hf_section_address(const struct hf_section *section);

/* Returns the array's address, for an MPI call that keeps using the memory after it returns, and so cannot be given a
 * copy. If the array has gaps, sets `sections->refusal` and returns NULL. */
void *hf_section_whole(struct hf_sections *sections, const struct hf_section *section);

/* Returns the section as contiguous memory, copying it if it has gaps. With `written`, changes to the copy are written
 * back when the operation completes. */
void *hf_section_copy(struct hf_sections *sections, const struct hf_section *section, bool written);

enum hf_section_use {
    HF_SECTION_WRITTEN = 1,
    /* the operation outlasts the call but has no request, so a copy could not be written back or freed */
    HF_SECTION_UNWATCHED = 2,
    HF_SECTION_TYPED = 4, /* the call reduces or converts the data, so the type signature must be kept */
};

/* Returns the buffer address to pass to MPI for a section. If the section has gaps, either replaces `*count` and
 * `*type` with a datatype that skips them, or returns a contiguous copy. `uses` holds hf_section_use flags. */
void *hf_section_describe(struct hf_sections *sections, const struct hf_section *section, MPI_Count *count,
                          MPI_Datatype *type, int uses);

/* Returns the buffer address to pass to a partitioned call, where `*count` is the size of one partition. If the section
 * has gaps, replaces `*count` and `*type` with a datatype that skips them, or else sets `sections->refusal`. */
void *hf_section_partitions(struct hf_sections *sections, const struct hf_section *section, int partitions,
                            MPI_Count *count, MPI_Datatype *type);

/* Frees the temporary datatypes and copies in `sections`, after the MPI call. Copies are written back and freed at once
 * if `request` is MPI_REQUEST_NULL, and otherwise kept for the request's operation. */
void hf_sections_finish(struct hf_sections *sections, MPI_Request request, bool persistent);

/* Contiguous copies of sections, defined in copies.c. hf_copy_make returns NULL when out of memory. */
struct hf_copy *hf_copy_make(const struct hf_section *section, bool written, struct hf_copy *next);
void *hf_copy_data(struct hf_copy *copy);
void hf_copies_finish(struct hf_copy *copies, MPI_Request request, bool persistent);

/* These act on the copies that belong to requests. hf_copies_refresh refills them from the arrays, before MPI_Start.
 * hf_copies_settle writes back the copies of completed requests, after a wait or test. hf_copies_abandon writes back
 * and frees a request's copies, before MPI_Request_free. `requests` holds the Fortran handles from before the MPI call,
 * and `now` holds the C handles after it. */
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
