/* Datatype calls for a foreign ABI: converts the constants that MPI_Type_get_contents returns, and emulates MPI_LB and
 * MPI_UB, which the standard has removed. */
#include "libmpi/bindings/foreign/adapters.h"

struct bound {
    bool marked;
    MPI_Aint at;
};

static int resize(MPI_Datatype *type, struct bound lower, struct bound upper)
{
    MPI_Datatype plain = *type;
    MPI_Aint start = 0, extent = 0;
    HF_CALL(Type_get_extent)(plain, &start, &extent);
    MPI_Aint first = lower.marked ? lower.at : start, end = upper.marked ? upper.at : start + extent;
    int error = HF_CALL(Type_create_resized)(plain, first, end - first, type);
    HF_CALL(Type_free)(&plain);
    return error;
}

int hf_foreign_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[], MPI_Datatype types[],
                                  MPI_Datatype *made)
{
    if (count <= 0 || !lengths || !displacements || !types)
        return HF_CALL(Type_create_struct)(count, lengths, displacements, types, made);
    HF_SCRATCH(scratch);
    int *data_lengths = hf_scratch_take(&scratch, count, sizeof *data_lengths);
    struct bound lower = {0}, upper = {0};
    for (int i = 0; i < count; i++) {
        MPI_Aint at = displacements[i];
        if (types[i] == HF_LOWER_MARKER && lengths[i] > 0 && (!lower.marked || at < lower.at))
            lower = (struct bound){true, at};
        if (types[i] == HF_UPPER_MARKER && lengths[i] > 0 && (!upper.marked || at > upper.at))
            upper = (struct bound){true, at};
        bool marker = types[i] == HF_LOWER_MARKER || types[i] == HF_UPPER_MARKER;
        data_lengths[i] = marker ? 0 : lengths[i];
        types[i] = marker ? MPI_BYTE : types[i];
    }
    int error = HF_CALL(Type_create_struct)(count, data_lengths, displacements, types, made);
    hf_scratch_free(&scratch);
    return error || !(lower.marked || upper.marked) ? error : resize(made, lower, upper);
}

int hf_foreign_type_ub(MPI_Datatype type, MPI_Aint *upper_bound)
{
    MPI_Aint lower_bound;
    int error = HF_CALL(Type_get_extent)(type, &lower_bound, upper_bound);
    if (!error)
        *upper_bound += lower_bound;
    return error;
}

/* Converts the constants in MPI_Type_get_contents's `integers` to the foreign values. For a subarray, `integers` ends
 * with `order`. For a darray it holds size, rank, ndims, ..., distribs[], dargs[], psizes[], order. Both layouts hold
 * for the large-count constructors too. */
static void convert_integers(MPI_Datatype type, int integers[])
{
    MPI_Count count = 0, unused;
    int combiner = MPI_COMBINER_NAMED;
    HF_CALL(Type_get_envelope_c)(type, &count, &unused, &unused, &unused, &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1], dimensions = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    *order = (int)hf_order_out(*order);
    hf_values_out(order - 3 * dimensions, order - 3 * dimensions, dimensions, hf_distribution_out);
    hf_values_out(order - 2 * dimensions, order - 2 * dimensions, dimensions, hf_darg_out);
}

int hf_foreign_type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types, int integers[],
                                 MPI_Aint addresses[], MPI_Datatype types[])
{
    int error = HF_CALL(Type_get_contents)(type, max_integers, max_addresses, max_types, integers, addresses, types);
    if (!error)
        convert_integers(type, integers);
    return error;
}

int hf_foreign_type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                   MPI_Count max_large, MPI_Count max_types, int integers[], MPI_Aint addresses[],
                                   MPI_Count large[], MPI_Datatype types[])
{
    int error = HF_CALL(Type_get_contents_c)(type, max_integers, max_addresses, max_large, max_types, integers,
                                             addresses, large, types);
    if (!error)
        convert_integers(type, integers);
    return error;
}
