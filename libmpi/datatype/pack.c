/* MPI_Pack, MPI_Unpack and their _external forms. Natively packed data is just the data's bytes, with no header. */
#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/external32.h"

static int packed_size(MPI_Count count, MPI_Count element_size, MPI_Count *size)
{
    if (__builtin_mul_overflow(count, element_size, size))
        return hf_fail(MPI_ERR_VALUE_TOO_LARGE, "the packed size does not fit in an MPI_Count");
    return MPI_SUCCESS;
}

/* Checks that `count` elements fit in `packed` at `*position`, points `*start` at them, and advances `*position`.
 * `side` is "in" or "out", the prefix of the argument names in error messages. */
static int claim(const char *side, const void *packed, MPI_Count size, MPI_Count *position, MPI_Count count,
                 MPI_Count element_size, char **start)
{
    MPI_Count needed;
    HF_TRY(packed_size(count, element_size, &needed));
    if (size < 0)
        return hf_fail(MPI_ERR_ARG, "%ssize is %lld, but must be at least 0", side, (long long)size);
    if (*position < 0 || *position > size)
        return hf_bad_value(MPI_ERR_ARG, "position", *position, "inside the packed buffer");
    if (needed && !packed)
        return hf_fail(MPI_ERR_BUFFER, "%sbuf is a null pointer", side);
    if (needed > size - *position)
        return hf_fail(MPI_ERR_TRUNCATE, "the data takes %lld bytes, but %sbuf has only %lld after position",
                       (long long)needed, side, (long long)(size - *position));
    *start = hf_offset(packed, *position);
    *position += needed;
    return MPI_SUCCESS;
}

int hf_pack(const void *buffer, MPI_Count count, const struct hf_datatype *type, void *packed, MPI_Count size,
            MPI_Count *position)
{
    char *start = NULL;
    HF_TRY(claim("out", packed, size, position, count, type->size, &start));
    struct hf_cursor cursor = hf_cursor_of(buffer, count, type);
    struct hf_cursor flat = hf_cursor_anywhere(hf_cursor_of_bytes(start, cursor.size));
    hf_cursor_copy(&flat, &cursor);
    return MPI_SUCCESS;
}

int hf_unpack(const void *packed, MPI_Count size, MPI_Count *position, void *buffer, MPI_Count count,
              const struct hf_datatype *type)
{
    char *start = NULL;
    HF_TRY(claim("in", packed, size, position, count, type->size, &start));
    struct hf_cursor cursor = hf_cursor_of(buffer, count, type);
    struct hf_cursor flat = hf_cursor_anywhere(hf_cursor_of_bytes(start, cursor.size));
    hf_cursor_copy(&cursor, &flat);
    return MPI_SUCCESS;
}

int hf_pack_size(MPI_Count count, const struct hf_datatype *type, MPI_Count *size)
{
    return packed_size(count, type->size, size);
}

static int check_representation(const char *name)
{
    if (strcmp(name, "external32") != 0)
        return hf_fail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep must be \"external32\"");
    return MPI_SUCCESS;
}

int hf_pack_external(const char *representation, const void *buffer, MPI_Count count, const struct hf_datatype *type,
                     void *packed, MPI_Count size, MPI_Count *position)
{
    char *start = NULL;
    HF_TRY(check_representation(representation));
    HF_TRY(claim("out", packed, size, position, count, type->external_size, &start));
    hf_external32_pack(buffer, count, type, start);
    return MPI_SUCCESS;
}

int hf_unpack_external(const char *representation, const void *packed, MPI_Count size, MPI_Count *position,
                       void *buffer, MPI_Count count, const struct hf_datatype *type)
{
    char *start = NULL;
    HF_TRY(check_representation(representation));
    HF_TRY(claim("in", packed, size, position, count, type->external_size, &start));
    hf_external32_unpack(buffer, count, type, start, count * type->size);
    return MPI_SUCCESS;
}

int hf_pack_external_size(const char *representation, MPI_Count count, const struct hf_datatype *type, MPI_Count *size)
{
    HF_TRY(check_representation(representation));
    return packed_size(count, type->external_size, size);
}
