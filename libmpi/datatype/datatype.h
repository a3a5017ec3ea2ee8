/* Datatypes, and "cursors", which keep the position in a user's buffer while its data is packed or unpacked. */
#pragma once

#include <string.h>
#include <sys/uio.h>

#include "libmpi/base/error.h"
#include "libmpi/base/integers.h"
#include "libmpi/datatype/long_copy.h"
#include "libmpi/gpu/gpu.h"

/* The machine representation of a predefined type. It selects the function that reduces arrays of the type. */
enum hf_scalar {
    HF_NOT_SCALAR,
    HF_I8,
    HF_I16,
    HF_I32,
    HF_I64,
    HF_I128,
    HF_U8,
    HF_U16,
    HF_U32,
    HF_U64,
    HF_F16,
    HF_F32,
    HF_F64,
    HF_F128,
    HF_LONG_DOUBLE,
    HF_COMPLEX_F16,
    HF_COMPLEX_F32,
    HF_COMPLEX_F64,
    HF_COMPLEX_F128,
    HF_COMPLEX_LONG_DOUBLE,
    HF_FLOAT_INT,
    HF_DOUBLE_INT,
    HF_LONG_INT,
    HF_INT_INT,
    HF_SHORT_INT,
    HF_LONG_DOUBLE_INT,
    HF_FLOAT_FLOAT,
    HF_DOUBLE_DOUBLE,
    HF_SCALAR_COUNT,
};

/* The standard's groups of predefined types. A type's group decides which reduction operations accept it. */
enum hf_category {
    HF_C_INTEGER = 1 << 0,
    HF_FORTRAN_INTEGER = 1 << 1,
    HF_FLOATING = 1 << 2,
    HF_LOGICAL = 1 << 3,
    HF_COMPLEX = 1 << 4,
    HF_BYTE = 1 << 5,
    HF_MULTI_LANGUAGE = 1 << 6,
    HF_PAIR = 1 << 7,
};

/* The memory locations of some typed data, in the order in which its bytes are packed. */
struct hf_layout {
    MPI_Count offset; /* the displacement of the first byte that is packed */
    MPI_Count size;
    struct hf_plan *plan; /* where the blocks of bytes are (plan.h); NULL if the bytes are contiguous */
};

/* The arguments that a type was made from, as MPI_Type_get_contents gives them. */
struct hf_recipe {
    int combiner;
    MPI_Count integer_count, address_count, large_count, type_count;
    int *integers;
    MPI_Aint *addresses;
    MPI_Count *large;
    struct hf_datatype **types; /* each holds a reference; for a pair such as MPI_FLOAT_INT, its two field types */
};

struct hf_cursor;

struct hf_datatype {
    struct hf_object object;
    MPI_Count size, lower_bound, extent, true_lower_bound, true_extent;
    bool committed;
    bool dense;            /* an array of this type has no gaps or reordering, so one memcpy packs it */
    enum hf_scalar scalar; /* this and the category are 0 for a derived type */
    enum hf_category category;
    struct hf_datatype *basic; /* the one predefined type that it is made of, or NULL if there are several */
    struct hf_layout layout;
    MPI_Count elements;      /* entries in the type map */
    MPI_Count external_size; /* the size in the external32 representation */
    bool marked;             /* the bounds come from lb and ub markers (resizing), not from the data */
    int alignment, nesting;
    int handles; /* the handles to it that the user has not freed; 0 for a predefined type */
    struct hf_recipe recipe;
    void *serial; /* the type's serialized form, cached by hf_type_serialize */
    size_t serial_size;
    /* Set only in the stand-in type of a receive that reduces its data as it arrives, in place of unpacking it. */
    void (*absorb)(const struct hf_cursor *cursor, const char *flat, size_t size);
    char name[MPI_MAX_OBJECT_NAME];
};

#define HF_TYPE(predefined_handle) ((struct hf_datatype *)hf_predefined[(uintptr_t)(predefined_handle)])

/* Whether `buffer` is NULL or MPI_IN_PLACE although there is data to transfer. NULL is accepted as MPI_BOTTOM if the
 * type seems to hold absolute addresses, that is, if its true lower bound is not 0. */
static inline bool hf_buffer_is_bad(const void *buffer, MPI_Count count, const struct hf_datatype *type)
{
    return (uintptr_t)buffer <= (uintptr_t)MPI_IN_PLACE && count && type->size && (buffer || !type->true_lower_bound);
}

int hf_bad_buffer(const char *name, const void *buffer) HF_COLD;

/* Checks a buffer, count and datatype that are significant only at some ranks, such as the root. The generated MPI_
 * wrappers skip such arguments. `prefix` names them in errors: "send" gives sendbuf, sendcount and sendtype. */
int hf_check_data(const char *prefix, const void *buffer, MPI_Count count, MPI_Datatype handle,
                  struct hf_datatype **type);

/* `buffer` + `bytes`, computed on integers because C leaves arithmetic on NULL (MPI_BOTTOM) undefined. */
static inline char *hf_offset(const void *buffer, MPI_Count bytes)
{
    return (char *)((uintptr_t)buffer + (uintptr_t)bytes);
}

/* A buffer that is being packed or unpacked: `position` of its `size` packed bytes are done. The cursor holds no
 * reference to the type, so the caller must keep the type alive. */
struct hf_cursor {
    char *base;
    /* NULL when the data is the `size` bytes at `base`, in host memory. Contiguous bytes on a GPU have MPI_BYTE here,
     * so that every fast path declines them. */
    const struct hf_datatype *type;
    size_t position, size;
};

static inline struct hf_cursor hf_cursor_of_bytes(const void *bytes, size_t size)
{
    return (struct hf_cursor){(char *)bytes, NULL, 0, size};
}

/* For a buffer that is known to be in host memory, or that is only a displacement. */
static inline struct hf_cursor hf_cursor_on_host(const void *buffer, MPI_Count count, const struct hf_datatype *type)
{
    size_t size = (size_t)count * (size_t)type->size;
    if (HF_LIKELY(type->dense) || (count == 1 && !type->layout.plan))
        return hf_cursor_of_bytes(hf_offset(buffer, type->true_lower_bound), size);
    return (struct hf_cursor){(char *)buffer, type, 0, size};
}

struct hf_cursor hf_cursor_ask_where(struct hf_cursor cursor);
bool hf_cursor_ask_if_on_gpu(const struct hf_cursor *cursor);

/* Makes `cursor`, which was made for host memory, fit whichever memory its data is in. */
static inline struct hf_cursor hf_cursor_anywhere(struct hf_cursor cursor)
{
    return HF_UNLIKELY(hf_gpu_supported) ? hf_cursor_ask_where(cursor) : cursor;
}

static inline struct hf_cursor hf_cursor_of(const void *buffer, MPI_Count count, const struct hf_datatype *type)
{
    return hf_cursor_anywhere(hf_cursor_on_host(buffer, count, type));
}

static inline bool hf_cursor_is_on_gpu(const struct hf_cursor *cursor)
{
    return HF_UNLIKELY(hf_gpu_supported) && cursor->type && hf_cursor_ask_if_on_gpu(cursor);
}

static inline bool hf_cursor_is_contiguous(const struct hf_cursor *cursor)
{
    return !cursor->type || cursor->type == HF_TYPE(MPI_BYTE);
}

/* The address of the first byte that is packed. It decides which memory all of the data is taken to be in. */
static inline char *hf_cursor_first_byte(const struct hf_cursor *cursor)
{
    return hf_offset(cursor->base, cursor->type ? cursor->type->layout.offset : 0);
}

/* Whether a buffer, as MPI's arguments give it, is on a GPU. */
static inline bool hf_data_is_on_gpu(const void *buffer, MPI_Count count, const struct hf_datatype *type)
{
    return HF_UNLIKELY(hf_gpu_supported) && count && type->size && hf_gpu_holds(hf_offset(buffer, type->layout.offset));
}

/* Packs `size` bytes of data that is noncontiguous or on a GPU into `flat`, or unpacks them from it, without advancing
 * the cursor. This is the slow path of hf_cursor_pack and hf_cursor_unpack. `flat` may be on a GPU if the data is. */
void hf_plan_copy(const struct hf_cursor *cursor, char *flat, size_t size, bool packing);

/* Packs the next `size` bytes into `flat`, and advances. `size` must not reach past the cursor's end. */
static inline void hf_cursor_pack(struct hf_cursor *cursor, void *flat, size_t size)
{
    if (cursor->type)
        hf_plan_copy(cursor, flat, size, true);
    else
        hf_copy_data(flat, cursor->base + cursor->position, size);
    cursor->position += size;
}

/* Unpacks `size` bytes from `flat`, and advances. Bytes past the cursor's end are dropped. */
static inline void hf_cursor_unpack(struct hf_cursor *cursor, const void *flat, size_t size)
{
    size = HF_MIN(size, cursor->size - cursor->position);
    if (cursor->type)
        hf_plan_copy(cursor, (char *)flat, size, false);
    else
        hf_copy_data(cursor->base + cursor->position, flat, size);
    cursor->position += size;
}

/* Copies the remaining data of `from` into `to`, until either ends, and advances both cursors. */
void hf_cursor_copy(struct hf_cursor *to, struct hf_cursor *from);

/* Lists the addresses of the next bytes to be packed, up to `most_bytes` of them, in at most `most_runs` iovecs.
 * Advances the cursor past those bytes, and returns the number of iovecs. The data is not accessed, so with a NULL
 * buffer each `iov_base` is a displacement. */
size_t hf_cursor_runs(struct hf_cursor *cursor, size_t most_bytes, struct iovec *runs, size_t most_runs);
