/* The calls of the MPI standard's chapter on datatypes. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* Whether a type constructor was called in its large-count (_c) form, judging by the C type of `count`.
 * MPI_Type_get_contents reports the arguments of the two forms in different arrays. */
#define HF_IS_LARGE(count) (sizeof(count) > sizeof(int))

int hf_type_contiguous(MPI_Count count, struct hf_datatype *old, struct hf_datatype **type, bool large);
int hf_type_vector(int combiner, MPI_Count count, MPI_Count length, MPI_Count stride, struct hf_datatype *old,
                   struct hf_datatype **type, bool large);
int hf_type_indexed(int combiner, MPI_Count count, struct hf_integers lengths, struct hf_integers displacements,
                    struct hf_datatype *old, struct hf_datatype **type, bool large);
int hf_type_indexed_block(int combiner, MPI_Count count, MPI_Count length, struct hf_integers displacements,
                          struct hf_datatype *old, struct hf_datatype **type, bool large);
int hf_type_create_struct(MPI_Count count, struct hf_integers lengths, struct hf_integers displacements,
                          const MPI_Datatype *handles, struct hf_datatype **type, bool large);
int hf_type_create_resized(struct hf_datatype *old, MPI_Count lower_bound, MPI_Count extent, struct hf_datatype **type,
                           bool large);
int hf_type_dup(struct hf_datatype *old, struct hf_datatype **type);
int hf_type_create_subarray(int dimensions, struct hf_integers sizes, struct hf_integers subsizes,
                            struct hf_integers starts, int order, struct hf_datatype *old, struct hf_datatype **type);
int hf_type_create_darray(int size, int rank, int dimensions, struct hf_integers sizes, const int *distributions,
                          const int *block_lengths, const int *processes, int order, struct hf_datatype *old,
                          struct hf_datatype **type);

int hf_type_create_f90_float(int combiner, int precision, int range, struct hf_datatype **type);
int hf_type_create_f90_integer(int range, struct hf_datatype **type);
int hf_type_match_size(int class, int size, struct hf_datatype **type);
int hf_type_get_value_index(const struct hf_datatype *value, const struct hf_datatype *index,
                            struct hf_datatype **pair);

/* True for the named types, and for those from MPI_Type_create_f90_real, _complex and _integer. */
static inline bool hf_type_is_predefined(const struct hf_datatype *type)
{
    return type->scalar != HF_NOT_SCALAR;
}

/* Returns `type` as a new handle for the user, who must free it unless the type is predefined. */
struct hf_datatype *hf_type_give(struct hf_datatype *type);
int hf_type_commit(struct hf_datatype **type);
int hf_type_free(struct hf_datatype **type);

static inline int hf_type_size(const struct hf_datatype *type, MPI_Count *size)
{
    *size = type->size;
    return MPI_SUCCESS;
}

static inline int hf_type_get_extent(const struct hf_datatype *type, MPI_Count *lower_bound, MPI_Count *extent)
{
    *lower_bound = type->lower_bound;
    *extent = type->extent;
    return MPI_SUCCESS;
}

static inline int hf_type_get_true_extent(const struct hf_datatype *type, MPI_Count *lower_bound, MPI_Count *extent)
{
    *lower_bound = type->true_lower_bound;
    *extent = type->true_extent;
    return MPI_SUCCESS;
}

static inline int hf_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

/* Implements MPI_Type_get_envelope, with a NULL `large`, and its _c form, where `*large` gets num_large_counts. */
int hf_type_get_envelope(const struct hf_datatype *type, MPI_Count *integers, MPI_Count *addresses, MPI_Count *large,
                         MPI_Count *types, int *combiner);
int hf_type_get_contents(const struct hf_datatype *type, int max_integers, int max_addresses, int max_types,
                         int *integers, MPI_Aint *addresses, MPI_Datatype *types);
int hf_type_get_contents_c(const struct hf_datatype *type, MPI_Count max_integers, MPI_Count max_addresses,
                           MPI_Count max_large, MPI_Count max_types, int *integers, MPI_Aint *addresses,
                           MPI_Count *large, MPI_Datatype *types);

int hf_get_count(const MPI_Status *status, const struct hf_datatype *type, MPI_Count *count);
int hf_get_elements(const MPI_Status *status, const struct hf_datatype *type, MPI_Count *count);
int hf_status_set_elements(MPI_Status *status, const struct hf_datatype *type, MPI_Count count);

int hf_pack(const void *buffer, MPI_Count count, const struct hf_datatype *type, void *packed, MPI_Count size,
            MPI_Count *position);
int hf_unpack(const void *packed, MPI_Count size, MPI_Count *position, void *buffer, MPI_Count count,
              const struct hf_datatype *type);
int hf_pack_size(MPI_Count count, const struct hf_datatype *type, MPI_Count *size);
int hf_pack_external(const char *representation, const void *buffer, MPI_Count count, const struct hf_datatype *type,
                     void *packed, MPI_Count size, MPI_Count *position);
int hf_unpack_external(const char *representation, const void *packed, MPI_Count size, MPI_Count *position,
                       void *buffer, MPI_Count count, const struct hf_datatype *type);
int hf_pack_external_size(const char *representation, MPI_Count count, const struct hf_datatype *type, MPI_Count *size);
