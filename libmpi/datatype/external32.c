#include "libmpi/datatype/external32.h"

#include <float.h>
#include <stdlib.h>

#include "libmpi/datatype/signature.h"

_Static_assert(sizeof(long double) == 16, "a long double must take as much room as its external form");

enum { LITTLE_ENDIAN_HOST = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ };

#if LDBL_MANT_DIG == 113
typedef long double quadruple;
#else
typedef __float128 quadruple;
#endif

struct conversion {
    struct hf_cursor native;
    unsigned char *external;
    bool packing;
    size_t end; /* the position in `native` at which to stop */
};

/* The format of one number to convert: an integer, a real, or the real or imaginary part of a complex number. */
struct number {
    size_t native_size, external_size;
    bool is_long_double, is_signed;
};

static struct number number_in(const struct hf_datatype *basic)
{
    size_t halves = basic->category == HF_COMPLEX ? 2 : 1;
    return (struct number){(size_t)basic->size / halves, (size_t)basic->external_size / halves,
                           basic->scalar == HF_LONG_DOUBLE || basic->scalar == HF_COMPLEX_LONG_DOUBLE,
                           basic == HF_TYPE(MPI_LONG)};
}

/* The index of a byte within a native number. `significance` is 0 for the least significant byte. */
static size_t native_byte(const struct number *number, size_t significance)
{
    return LITTLE_ENDIAN_HOST ? significance : number->native_size - 1 - significance;
}

static void export_number(const struct number *number, unsigned char *native, unsigned char *external)
{
    if (number->is_long_double) {
        long double value;
        memcpy(&value, native, sizeof value);
        memcpy(native, &(quadruple){value}, sizeof value);
    }
    for (size_t i = 0; i < number->external_size; i++)
        external[number->external_size - 1 - i] = native[native_byte(number, i)];
}

static void import_number(const struct number *number, unsigned char *native, const unsigned char *external)
{
    unsigned char extension = number->is_signed && external[0] & 0x80 ? 0xff : 0;
    for (size_t i = 0; i < number->native_size; i++)
        native[native_byte(number, i)] =
            i < number->external_size ? external[number->external_size - 1 - i] : extension;
    if (number->is_long_double) {
        quadruple wide;
        memcpy(&wide, native, sizeof wide);
        long double value = (long double)wide;
        memset(native, 0, sizeof value);
        memcpy(native, &value, LDBL_MANT_DIG == 64 ? 10 : sizeof value);
    }
}

/* Not inlined, so that its 4 KiB buffer is not in every stack frame of the recursive convert(). */
__attribute__((noinline)) static void convert_basic(struct conversion *conversion, const struct hf_datatype *basic,
                                                    size_t bytes)
{
    struct number number = number_in(basic);
    unsigned char flat[4 * HF_KIB];
    bytes = HF_MIN(bytes, conversion->end - conversion->native.position);
    for (size_t step; bytes; bytes -= step) {
        step = HF_MIN(bytes, sizeof flat);
        if (conversion->packing)
            hf_cursor_pack(&conversion->native, flat, step);
        for (size_t at = 0; at < step; at += number.native_size, conversion->external += number.external_size) {
            if (conversion->packing)
                export_number(&number, flat + at, conversion->external);
            else
                import_number(&number, flat + at, conversion->external);
        }
        if (!conversion->packing)
            hf_cursor_unpack(&conversion->native, flat, step);
    }
}

static void convert(struct conversion *conversion, struct hf_member data)
{
    if (!data.type->size)
        return;
    if (data.type->basic && data.type->basic->category != HF_PAIR) {
        convert_basic(conversion, data.type->basic, (size_t)(data.count * data.type->size));
        return;
    }
    for (MPI_Count element = 0; element < data.count; element++)
        for (MPI_Count i = 0; i < data.type->recipe.type_count; i++)
            convert(conversion, hf_member_of(data.type, i));
}

/* Returns a copy in host memory of `data` if that is on a GPU, and else `data`. A conversion takes a few bytes at a
 * time, which a GPU cannot do quickly. */
static struct hf_cursor borrow(struct hf_cursor data, bool is_read)
{
    if (!hf_cursor_is_on_gpu(&data))
        return data;
    struct hf_cursor copy = hf_cursor_of_bytes(hf_reallocate(NULL, data.size, 1), data.size);
    if (is_read)
        hf_cursor_pack(&data, copy.base, copy.size);
    return copy;
}

static void give_back(struct hf_cursor data, struct hf_cursor borrowed, size_t written)
{
    if (borrowed.base == data.base)
        return;
    hf_cursor_unpack(&data, borrowed.base, written);
    free(borrowed.base);
}

static void convert_all(const void *buffer, struct hf_member data, const void *external, bool packing, size_t end)
{
    struct hf_cursor native = hf_cursor_of(buffer, data.count, data.type);
    struct hf_cursor packed =
        hf_cursor_anywhere(hf_cursor_of_bytes(external, (size_t)(data.count * data.type->external_size)));
    struct hf_cursor packed_here = borrow(packed, !packing);
    struct conversion conversion = {borrow(native, packing), (unsigned char *)packed_here.base, packing, end};
    convert(&conversion, data);
    give_back(native, conversion.native, packing ? 0 : conversion.native.position);
    give_back(packed, packed_here, packing ? packed.size : 0);
}

void hf_external32_pack(const void *buffer, MPI_Count count, const struct hf_datatype *type, void *external)
{
    convert_all(buffer, (struct hf_member){type, count}, external, true, SIZE_MAX);
}

void hf_external32_unpack(void *buffer, MPI_Count count, const struct hf_datatype *type, const void *external,
                          MPI_Count most_bytes)
{
    convert_all(buffer, (struct hf_member){type, count}, external, false, (size_t)most_bytes);
}
