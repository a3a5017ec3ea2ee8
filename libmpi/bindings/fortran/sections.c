#include "libmpi/bindings/fortran/sections.h"

#include <pthread.h>
#include <string.h>

enum refusal { TOO_SMALL, NOT_CONTIGUOUS, STRADDLED, UNEVEN, REFUSAL_COUNT };

static int refusal_codes[REFUSAL_COUNT];

static void add_refusal_codes(void)
{
    static const char *const texts[REFUSAL_COUNT] = {
        [TOO_SMALL] = "the count and datatype reach outside the array section",
        [NOT_CONTIGUOUS] = "this call needs a contiguous array, and was given a section with gaps",
        [STRADDLED] = "in this call, a datatype that spans the gaps of an array section must have one basic type",
        [UNEVEN] = "in an array section with gaps, a partition must be whole steps of the last subscript",
    };
    for (size_t i = 0; i < REFUSAL_COUNT; i++) {
        PMPI_Add_error_code(MPI_ERR_BUFFER, &refusal_codes[i]);
        PMPI_Add_error_string(refusal_codes[i], texts[i]);
    }
}

static void *refuse(struct hf_sections *sections, enum refusal refusal)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_refusal_codes);
    sections->refusal = refusal_codes[refusal];
    return NULL;
}

/* Whether the section has no gaps. An assumed-size array (`a(*)`) always counts as contiguous, because its size is
 * unknown and hf_section_elements gives 0 for it. */
static bool is_contiguous(const struct hf_section *section)
{
    ptrdiff_t run = (ptrdiff_t)section->element_size;
    for (int i = 0; i < section->rank; run *= hf_section_extent(section, i++))
        if (hf_section_extent(section, i) > 1 && hf_section_stride(section, i) != run)
            return !section->element_size || !hf_section_elements(section);
    return true;
}

void *hf_section_address(const struct hf_section *section)
{
    return hf_buffer_in(section->base);
}

void *hf_section_whole(struct hf_sections *sections, const struct hf_section *section)
{
    return is_contiguous(section) ? hf_section_address(section) : refuse(sections, NOT_CONTIGUOUS);
}

void *hf_section_copy(struct hf_sections *sections, const struct hf_section *section, bool written)
{
    if (is_contiguous(section))
        return hf_section_address(section);
    struct hf_copy *copy = hf_copy_make(section, written, sections->copies);
    if (!copy) {
        sections->refusal = MPI_ERR_NO_MEM;
        return NULL;
    }
    sections->copies = copy;
    return hf_copy_data(copy);
}

/* Builds a datatype for the first `count` items of type `item` in a section, where each array element holds
 * `per_element` items. For a matrix, the datatype covers as many whole columns as `count` allows, then whole elements
 * of the next column, then the items that remain. More dimensions are handled likewise, from the last to the first. */
static MPI_Datatype type_of_first(const struct hf_section *section, MPI_Count count, MPI_Datatype item,
                                  MPI_Count per_element)
{
    MPI_Datatype slabs[HF_HIGHEST_RANK], parts[HF_HIGHEST_RANK + 1], whole = MPI_DATATYPE_NULL;
    MPI_Count sizes[HF_HIGHEST_RANK] = {per_element}, ones[HF_HIGHEST_RANK + 1], starts[HF_HIGHEST_RANK + 1], at = 0;
    PMPI_Type_contiguous_c(per_element, item, &slabs[0]);
    for (int i = 1; i < section->rank; i++) {
        PMPI_Type_create_hvector_c(hf_section_extent(section, i - 1), 1, hf_section_stride(section, i - 1),
                                   slabs[i - 1], &slabs[i]);
        sizes[i] = sizes[i - 1] * hf_section_extent(section, i - 1);
    }
    int made = 0;
    for (int i = section->rank - 1; i >= -1; i--) {
        MPI_Count taken = i < 0 ? count : count / sizes[i];
        if (taken) {
            ones[made] = 1;
            starts[made] = at;
        }
        if (taken && i < 0) {
            PMPI_Type_contiguous_c(taken, item, &parts[made++]);
        } else if (taken) {
            PMPI_Type_create_hvector_c(taken, 1, hf_section_stride(section, i), slabs[i], &parts[made++]);
            at += taken * hf_section_stride(section, i);
            count -= taken * sizes[i];
        }
        if (i >= 0)
            PMPI_Type_free(&slabs[i]);
    }
    PMPI_Type_create_struct_c(made, ones, starts, parts, &whole);
    PMPI_Type_commit(&whole);
    while (made)
        PMPI_Type_free(&parts[--made]);
    return whole;
}

/* Builds a datatype for `count` items of type `old` in the section, when an item may span several array elements.
 * Returns MPI_DATATYPE_NULL if the MPI call needs the type signature and the new datatype cannot preserve it. */
static MPI_Datatype type_across(const struct hf_section *section, MPI_Count count, MPI_Datatype old, int uses)
{
    MPI_Count extents[HF_HIGHEST_RANK], strides[HF_HIGHEST_RANK];
    for (int i = 0; i < section->rank; i++) {
        extents[i] = hf_section_extent(section, i);
        strides[i] = hf_section_stride(section, i);
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    int same_signature;
    if (!PMPIX_Type_create_section(count, old, (MPI_Count)section->element_size, section->rank, extents, strides,
                                   &same_signature, &type))
        (same_signature || !(uses & HF_SECTION_TYPED) ? PMPI_Type_commit : PMPI_Type_free)(&type);
    return type;
}

__attribute__((noinline)) static void *describe_gaps(struct hf_sections *sections, const struct hf_section *section,
                                                     MPI_Count *count, MPI_Datatype *type, int uses)
{
    MPI_Count lower_bound, extent, start, span, last;
    if (*count <= 0 || *type == MPI_DATATYPE_NULL || PMPI_Type_get_extent_c(*type, &lower_bound, &extent) ||
        PMPI_Type_get_true_extent_c(*type, &start, &span) || !span)
        return hf_section_address(section);
    MPI_Count element_size = (MPI_Count)section->element_size;
    if (__builtin_mul_overflow(*count - 1, extent, &last) || start < -HF_MIN(last, 0) ||
        HF_MAX(last, 0) > hf_section_elements(section) * element_size - start - span)
        return refuse(sections, TOO_SMALL);
    bool within_elements = start + span <= extent && element_size % extent == 0;
    MPI_Datatype in_place = within_elements ? type_of_first(section, *count, *type, element_size / extent)
                                            : type_across(section, *count, *type, uses);
    if (in_place == MPI_DATATYPE_NULL)
        return uses & HF_SECTION_UNWATCHED ? refuse(sections, STRADDLED)
                                           : hf_section_copy(sections, section, uses & HF_SECTION_WRITTEN);
    *type = sections->types[sections->type_count++] = in_place;
    *count = 1;
    return section->base;
}

void *hf_section_describe(struct hf_sections *sections, const struct hf_section *section, MPI_Count *count,
                          MPI_Datatype *type, int uses)
{
    return HF_LIKELY(is_contiguous(section)) ? hf_section_address(section)
                                             : describe_gaps(sections, section, count, type, uses);
}

void *hf_section_partitions(struct hf_sections *sections, const struct hf_section *section, int partitions,
                            MPI_Count *count, MPI_Datatype *type)
{
    MPI_Count lower_bound, extent, size;
    if (is_contiguous(section) || partitions < 1 || *count < 1 || *type == MPI_DATATYPE_NULL ||
        PMPI_Type_get_extent_c(*type, &lower_bound, &extent))
        return hf_section_address(section);
    if (partitions == 1)
        return describe_gaps(sections, section, count, type, HF_SECTION_UNWATCHED);
    /* All partitions use one datatype, so each must consist of the same number of whole slices along the last
     * dimension. */
    int last = section->rank - 1;
    while (last && hf_section_extent(section, last) == 1)
        last--;
    MPI_Count slabs = hf_section_extent(section, last);
    MPI_Count slab_size = hf_section_elements(section) / slabs * (MPI_Count)section->element_size;
    if (__builtin_mul_overflow(*count, extent, &size) || size < 1 || size % slab_size)
        return refuse(sections, UNEVEN);
    if (size / slab_size > slabs / partitions)
        return refuse(sections, TOO_SMALL);
    struct hf_section first = {0};
    memcpy(&first, section, offsetof(struct hf_section, dimensions) + section->rank * sizeof(struct hf_dimension));
    first.dimensions[last].upper_bound -= (partitions - 1) * (size / slab_size);
    void *base = describe_gaps(sections, &first, count, type, HF_SECTION_UNWATCHED);
    if (sections->type_count) {
        PMPI_Type_create_resized_c(*type, 0, size / slab_size * hf_section_stride(section, last), type);
        PMPI_Type_commit(type);
        sections->types[sections->type_count++] = *type;
    }
    return base;
}

void hf_sections_finish(struct hf_sections *sections, MPI_Request request, bool persistent)
{
    while (sections->type_count)
        PMPI_Type_free(&sections->types[--sections->type_count]);
    if (sections->copies)
        hf_copies_finish(sections->copies, request, persistent);
}
