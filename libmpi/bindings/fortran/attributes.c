/* In Fortran an attribute's value is an integer, but the standard says that C must see a pointer to that integer. So
 * setting an attribute from Fortran allocates a "cell" for the integer, and stores the cell's address as the attribute.
 * Getting one from Fortran gives the cell's contents, or, if the attribute is not a cell because C set it, the pointer
 * itself as an integer. */
#include <pthread.h>
#include <stdlib.h>

#include "libmpi/bindings/fortran/glue.h"
#include "proto/base/map.h"

/* An attribute's value: a default INTEGER in the deprecated MPI-1 calls, and an address-sized integer in the others. */
union number {
    MPI_Aint wide;
    int narrow;
};

struct cell {
    union number number;
    bool is_narrow;
    int keyval;
};

/* Every cell (the memory for an attribute that Fortran set), by address. Cells are freed by the delete callback of
 * keyvals created in Fortran, so a cell is never freed if its keyval was created in C. */
static struct hf_map cells;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static union number number_of(MPI_Aint value, bool narrow)
{
    return narrow ? (union number){.narrow = (int)value} : (union number){.wide = value};
}

static MPI_Aint value_of(union number number, bool narrow)
{
    return narrow ? number.narrow : number.wide;
}

static struct cell *make_cell(MPI_Aint value, bool narrow, int keyval)
{
    struct cell *cell = hf_duplicate(&(struct cell){number_of(value, narrow), narrow, keyval}, sizeof *cell);
    pthread_mutex_lock(&lock);
    hf_map_put(&cells, (uintptr_t)cell, cell);
    pthread_mutex_unlock(&lock);
    return cell;
}

static MPI_Aint seen_from_fortran(void *attribute)
{
    pthread_mutex_lock(&lock);
    const struct cell *cell = hf_map_get(&cells, (uintptr_t)attribute);
    MPI_Aint value = cell ? value_of(cell->number, cell->is_narrow) : (MPI_Aint)attribute;
    pthread_mutex_unlock(&lock);
    return value;
}

static void free_cell(void *attribute, int keyval)
{
    pthread_mutex_lock(&lock);
    const struct cell *cell = hf_map_get(&cells, (uintptr_t)attribute);
    if (cell && cell->keyval == keyval)
        free(hf_map_remove(&cells, (uintptr_t)attribute));
    pthread_mutex_unlock(&lock);
}

typedef void attribute_copier(int *handle, int *keyval, void *state, void *value, void *copy, int *flag, int *error);
typedef void attribute_deleter(int *handle, int *keyval, void *value, void *state, int *error);

static int copy(int handle, int keyval, const struct hf_closure *closure, void *attribute, void **copied, int *flag,
                bool narrow)
{
    MPI_Aint value = seen_from_fortran(attribute);
    union number state = number_of((MPI_Aint)closure->state, narrow), in = number_of(value, narrow), out = in;
    int error = MPI_SUCCESS;
    *flag = false;
    ((attribute_copier *)closure->functions[0])(&handle, &(int){keyval}, &state, &in, &out, flag, &error);
    if (error || !*flag)
        return error;
    /* If C set the attribute and the callback left its value unchanged, copy the pointer itself, so that C gets the
     * same pointer from the copy. */
    bool is_pointer = value == (MPI_Aint)attribute && value_of(out, narrow) == value_of(in, narrow);
    *copied = is_pointer ? attribute : make_cell(value_of(out, narrow), narrow, keyval);
    return MPI_SUCCESS;
}

static int discard(int handle, int keyval, void *attribute, const struct hf_closure *closure, bool narrow)
{
    union number state = number_of((MPI_Aint)closure->state, narrow);
    union number value = number_of(seen_from_fortran(attribute), narrow);
    int error = MPI_SUCCESS;
    ((attribute_deleter *)closure->functions[1])(&handle, &(int){keyval}, &value, &state, &error);
    if (!error)
        free_cell(attribute, keyval);
    return error;
}

/* Returns the C value of a predefined keyval, or MPI_KEYVAL_INVALID if `keyval` is not predefined. In MPICH's ABI, a
 * predefined keyval is one higher in Fortran than in C. */
static int predefined_key(int keyval)
{
    static const int keys[] = {MPI_TAG_UB,   MPI_HOST,          MPI_IO,           MPI_WTIME_IS_GLOBAL,
                               MPI_APPNUM,   MPI_UNIVERSE_SIZE, MPI_LASTUSEDCODE, MPI_WIN_BASE,
                               MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_MODEL,    MPI_WIN_CREATE_FLAVOR};
    for (size_t i = 0; i < HF_COUNT_OF(keys); i++) {
#ifdef HOLDFAST_MPICH_ABI
        if (keyval == keys[i] + 1)
            return keys[i];
#endif
        if (keyval == keys[i])
            return keyval;
    }
    return keyval == MPIX_FT ? keyval : MPI_KEYVAL_INVALID;
}

static MPI_Aint attribute_value(int predefined, void *attribute)
{
    if (predefined == MPI_KEYVAL_INVALID)
        return seen_from_fortran(attribute);
    if (predefined == MPI_WIN_BASE)
        return (MPI_Aint)attribute;
    return predefined == MPI_WIN_SIZE ? *(MPI_Aint *)attribute : *(int *)attribute;
}

#define DEFINE_CALLS(create, set, get, Kind, handle_type, integer)                                                     \
    static int create##_copy(handle_type handle, int keyval, void *state, void *attribute, void *copied, int *flag)    \
    {                                                                                                                  \
        return copy(PMPI_##Kind##_c2f(handle), keyval, state, attribute, copied, flag, IS_NARROW(integer));            \
    }                                                                                                                  \
    static int create##_discard(handle_type handle, int keyval, void *attribute, void *state)                          \
    {                                                                                                                  \
        return discard(PMPI_##Kind##_c2f(handle), keyval, attribute, state, IS_NARROW(integer));                       \
    }                                                                                                                  \
    int hf_fortran_##create(hf_function *copier, hf_function *deleter, int *keyval, const integer *state)              \
    {                                                                                                                  \
        struct hf_closure closure = {{copier, deleter}, (void *)(MPI_Aint)state[0]};                                   \
        return PMPI_##Kind##_create_keyval(create##_copy, create##_discard, keyval, hf_closure_keep(closure));         \
    }                                                                                                                  \
    int hf_fortran_##set(handle_type handle, int keyval, const integer *value)                                         \
    {                                                                                                                  \
        struct cell *cell = make_cell(*value, IS_NARROW(integer), keyval);                                             \
        int error = PMPI_##Kind##_set_attr(handle, keyval, cell);                                                      \
        if (error)                                                                                                     \
            free_cell(cell, keyval);                                                                                   \
        return error;                                                                                                  \
    }                                                                                                                  \
    int hf_fortran_##get(handle_type handle, int keyval, integer *value, int *found)                                   \
    {                                                                                                                  \
        void *attribute;                                                                                               \
        int predefined = predefined_key(keyval);                                                                       \
        int error =                                                                                                    \
            PMPI_##Kind##_get_attr(handle, predefined == MPI_KEYVAL_INVALID ? keyval : predefined, &attribute, found); \
        if (!error && *found)                                                                                          \
            *value = (integer)attribute_value(predefined, attribute);                                                  \
        return error;                                                                                                  \
    }
#define IS_NARROW(integer) __builtin_types_compatible_p(integer, int)

DEFINE_CALLS(keyval_create, attr_put, attr_get, Comm, MPI_Comm, int)
DEFINE_CALLS(comm_create_keyval, comm_set_attr, comm_get_attr, Comm, MPI_Comm, MPI_Aint)
DEFINE_CALLS(type_create_keyval, type_set_attr, type_get_attr, Type, MPI_Datatype, MPI_Aint)
DEFINE_CALLS(win_create_keyval, win_set_attr, win_get_attr, Win, MPI_Win, MPI_Aint)

/* Fortran's predefined attribute callbacks, such as MPI_COMM_DUP_FN. */

#define COPIER_PARAMETERS(integer)                                                                       \
    HF_UNUSED int *handle, HF_UNUSED int *keyval, HF_UNUSED void *state, HF_UNUSED const integer *value, \
        HF_UNUSED integer *copied, int *flag, int *error

HF_SUBROUTINE(dup_fn, COPIER_PARAMETERS(int))
{
    *copied = *value;
    *flag = true;
    *error = MPI_SUCCESS;
}

HF_SUBROUTINE(comm_dup_fn, COPIER_PARAMETERS(MPI_Aint))
{
    *copied = *value;
    *flag = true;
    *error = MPI_SUCCESS;
}

HF_SUBROUTINE(null_copy_fn, COPIER_PARAMETERS(void))
{
    *flag = false;
    *error = MPI_SUCCESS;
}

HF_SUBROUTINE(null_delete_fn, HF_UNUSED int *handle, HF_UNUSED int *keyval, HF_UNUSED void *value,
              HF_UNUSED void *state, int *error)
{
    *error = MPI_SUCCESS;
}

#define NAME_CALLBACKS(prefix)                            \
    HF_ALIAS(prefix##_null_copy_fn_, pmpi_null_copy_fn_); \
    HF_ALIAS(prefix##_null_delete_fn_, pmpi_null_delete_fn_)

NAME_CALLBACKS(mpi_comm);
NAME_CALLBACKS(mpi_type);
NAME_CALLBACKS(mpi_win);
HF_ALIAS(mpi_type_dup_fn_, pmpi_comm_dup_fn_);
HF_ALIAS(mpi_win_dup_fn_, pmpi_comm_dup_fn_);

#if defined HOLDFAST_MPICH_ABI || defined HOLDFAST_OPENMPI_ABI
#define NAME_IN_MODULE(kind)                                                         \
    HF_ALIAS(__mpi_f08_callbacks_MOD_mpi_##kind##_dup_fn, pmpi_comm_dup_fn_);        \
    HF_ALIAS(__mpi_f08_callbacks_MOD_mpi_##kind##_null_copy_fn, pmpi_null_copy_fn_); \
    HF_ALIAS(__mpi_f08_callbacks_MOD_mpi_##kind##_null_delete_fn, pmpi_null_delete_fn_)

NAME_IN_MODULE(comm);
NAME_IN_MODULE(type);
NAME_IN_MODULE(win);
#endif
