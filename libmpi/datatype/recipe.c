#include "libmpi/datatype/recipe.h"

#include <limits.h>
#include <stdlib.h>

#include "libmpi/datatype/calls.h"

/* Copies the constructor's arguments that belong in one of MPI_Type_get_contents's output arrays, chosen by `slot`,
 * into a new array. */
static int gather(const struct hf_construction *construction, enum hf_slot slot, void *array_out, MPI_Count *total)
{
    const struct hf_argument *end = construction->arguments + construction->argument_count;
    for (const struct hf_argument *argument = construction->arguments; argument < end; argument++)
        *total += argument->slot == slot ? argument->count : 0;
    if (!*total)
        return MPI_SUCCESS;
    size_t width = slot == HF_SLOT_INTEGER ? sizeof(int) : sizeof(MPI_Count);
    struct hf_integers array = {reallocarray(NULL, (size_t)*total, width), width};
    if (!array.values)
        return hf_out_of_memory((size_t)*total * width);
    memcpy(array_out, &array.values, sizeof array.values);
    MPI_Count at = 0;
    for (const struct hf_argument *argument = construction->arguments; argument < end; argument++)
        for (MPI_Count i = 0; argument->slot == slot && i < argument->count; i++)
            hf_integer_set(array, at++, hf_integer_at(argument->values, i));
    return MPI_SUCCESS;
}

static int record(struct hf_datatype *type, const struct hf_construction *construction)
{
    struct hf_recipe *recipe = &type->recipe;
    recipe->combiner = construction->combiner;
    if (construction->argument_count) {
        HF_TRY(gather(construction, HF_SLOT_INTEGER, &recipe->integers, &recipe->integer_count));
        HF_TRY(gather(construction, HF_SLOT_ADDRESS, &recipe->addresses, &recipe->address_count));
        HF_TRY(gather(construction, HF_SLOT_LARGE, &recipe->large, &recipe->large_count));
    }
    size_t bytes = (size_t)construction->type_count * sizeof *recipe->types;
    if (bytes && !(recipe->types = malloc(bytes)))
        return hf_out_of_memory(bytes);
    for (MPI_Count i = 0; i < construction->type_count; i++) {
        recipe->types[recipe->type_count++] = hf_retain(construction->types[i]);
        type->nesting = HF_MAX(type->nesting, construction->types[i]->nesting + 1);
    }
    if (type->nesting > HF_DEEPEST_TYPE)
        return hf_fail(MPI_ERR_TYPE, "the datatype nests more than %d deep", HF_DEEPEST_TYPE);
    return MPI_SUCCESS;
}

int hf_type_make(struct hf_shape shape, struct hf_construction construction, struct hf_datatype **type)
{
    HF_TRY(hf_type_from_shape(shape, type));
    int error = record(*type, &construction);
    if (error) {
        hf_release(*type);
        *type = NULL;
    }
    return error;
}

static int check_not_large(const struct hf_recipe *recipe)
{
    if (recipe->large_count || recipe->integer_count > INT_MAX)
        return hf_fail(MPI_ERR_TYPE, "datatype was made with large counts, so only the _c calls can decode it");
    return MPI_SUCCESS;
}

int hf_type_get_envelope(const struct hf_datatype *type, MPI_Count *integers, MPI_Count *addresses, MPI_Count *large,
                         MPI_Count *types, int *combiner)
{
    const struct hf_recipe *recipe = &type->recipe;
    if (large)
        *large = recipe->large_count;
    else
        HF_TRY(check_not_large(recipe));
    *integers = recipe->integer_count;
    *addresses = recipe->address_count;
    *types = recipe->combiner == MPI_COMBINER_NAMED ? 0 : recipe->type_count;
    *combiner = recipe->combiner;
    return MPI_SUCCESS;
}

static int check_room(const char *name, const void *array, MPI_Count room, MPI_Count needed)
{
    if (room < needed)
        return hf_fail(MPI_ERR_ARG, "max_%s is %lld, but must be at least %lld", name, (long long)room,
                       (long long)needed);
    return needed && !array ? hf_fail(MPI_ERR_ARG, "array_of_%s is a null pointer", name) : MPI_SUCCESS;
}

int hf_type_get_contents_c(const struct hf_datatype *type, MPI_Count max_integers, MPI_Count max_addresses,
                           MPI_Count max_large, MPI_Count max_types, int *integers, MPI_Aint *addresses,
                           MPI_Count *large, MPI_Datatype *types)
{
    const struct hf_recipe *recipe = &type->recipe;
    if (recipe->combiner == MPI_COMBINER_NAMED)
        return hf_fail(MPI_ERR_TYPE, "datatype is a named predefined type, which has no contents");
    HF_TRY(check_room("integers", integers, max_integers, recipe->integer_count));
    HF_TRY(check_room("addresses", addresses, max_addresses, recipe->address_count));
    HF_TRY(check_room("large_counts", large, max_large, recipe->large_count));
    HF_TRY(check_room("datatypes", types, max_types, recipe->type_count));
    for (MPI_Count i = 0; i < recipe->integer_count; i++)
        integers[i] = recipe->integers[i];
    for (MPI_Count i = 0; i < recipe->address_count; i++)
        addresses[i] = recipe->addresses[i];
    for (MPI_Count i = 0; i < recipe->large_count; i++)
        large[i] = recipe->large[i];
    for (MPI_Count i = 0; i < recipe->type_count; i++)
        types[i] = hf_handle_of(hf_type_give(recipe->types[i]), MPI_DATATYPE_NULL);
    return MPI_SUCCESS;
}

int hf_type_get_contents(const struct hf_datatype *type, int max_integers, int max_addresses, int max_types,
                         int *integers, MPI_Aint *addresses, MPI_Datatype *types)
{
    HF_TRY(check_not_large(&type->recipe));
    return hf_type_get_contents_c(type, max_integers, max_addresses, 0, max_types, integers, addresses, NULL, types);
}
