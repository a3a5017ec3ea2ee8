/* Converts between the bytes that a status holds and counts of elements. */
#include "libmpi/datatype/signature.h"

#include "libmpi/base/request.h"
#include "libmpi/datatype/calls.h"

enum unit { BYTES, ELEMENTS };

static MPI_Count measure(const struct hf_datatype *type, enum unit unit)
{
    return unit == BYTES ? type->size : type->elements;
}

/* Converts the first `amount` bytes of an array of `type` to basic elements, or the reverse. A partial basic element is
 * not counted. */
static __int128 convert(const struct hf_datatype *type, MPI_Count amount, enum unit from)
{
    enum unit to = from == BYTES ? ELEMENTS : BYTES;
    __int128 result = 0;
    while (amount) {
        result += (__int128)(amount / measure(type, from)) * measure(type, to);
        amount %= measure(type, from);
        if (!type->recipe.type_count)
            break;
        for (MPI_Count i = 0; amount; i++) {
            struct hf_member member = hf_member_of(type, i);
            if (amount < member.count * measure(member.type, from)) {
                type = member.type;
                break;
            }
            amount -= member.count * measure(member.type, from);
            result += member.count * measure(member.type, to);
        }
    }
    return result;
}

MPI_Count hf_matching_bytes(const struct hf_datatype *type, const struct hf_datatype *like, MPI_Count bytes,
                            MPI_Count *elements)
{
    *elements = like->size ? (MPI_Count)convert(like, bytes, BYTES) : 0;
    return (MPI_Count)convert(type, *elements, ELEMENTS);
}

int hf_get_count(const MPI_Status *status, const struct hf_datatype *type, MPI_Count *count)
{
    MPI_Count bytes = hf_status_bytes(status);
    *count = !type->size ? 0 : bytes % type->size ? MPI_UNDEFINED : bytes / type->size;
    return MPI_SUCCESS;
}

int hf_get_elements(const MPI_Status *status, const struct hf_datatype *type, MPI_Count *count)
{
    MPI_Count bytes = hf_status_bytes(status);
    if (bytes < 0)
        return hf_fail(MPI_ERR_ARG, "status was not filled in by an operation");
    if (hf_matching_bytes(type, type, bytes, count) != bytes && type->size)
        *count = MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int hf_status_set_elements(MPI_Status *status, const struct hf_datatype *type, MPI_Count count)
{
    __int128 bytes = count < 0 ? -1 : type->size ? convert(type, count, ELEMENTS) : 0;
    if (bytes < 0 || bytes > INT64_MAX)
        return hf_bad_value(MPI_ERR_COUNT, "count", count, "at least 0, with a size in bytes that fits an MPI_Count");
    hf_status_set_bytes(status, (MPI_Count)bytes);
    return MPI_SUCCESS;
}
