/* Hand-written wrappers for the MPI calls that need more than a conversion of each argument. The handles and constants
 * passed to these wrappers are already converted to the standard ABI. Callback arguments are not converted: they are
 * the user's functions, which expect the foreign ABI's types. */
#pragma once

#include "libmpi/bindings/foreign/translate.h"

typedef int hf_attribute_copier(hf_foreign_handle handle, int keyval, void *state, void *value, void *copy, int *flag);

/* Exports a predefined callback, such as the one behind MPI_COMM_DUP_FN. */
#define HF_DEFINE_COPIER(symbol, copies)                                                                          \
    hf_attribute_copier hf_##symbol HF_EXPORT_AS(symbol);                                                         \
    int hf_##symbol(HF_UNUSED hf_foreign_handle handle, HF_UNUSED int keyval, HF_UNUSED void *state, void *value, \
                    void *copy, int *flag)                                                                        \
    {                                                                                                             \
        if ((*flag = (copies)))                                                                                   \
            *(void **)copy = value;                                                                               \
        return MPI_SUCCESS;                                                                                       \
    }

/* callbacks.c */
int hf_foreign_comm_create_keyval(hf_function *copier, hf_function *deleter, int *keyval, void *state);
int hf_foreign_type_create_keyval(hf_function *copier, hf_function *deleter, int *keyval, void *state);
int hf_foreign_win_create_keyval(hf_function *copier, hf_function *deleter, int *keyval, void *state);
#define hf_foreign_keyval_create hf_foreign_comm_create_keyval

int hf_foreign_comm_create_errhandler_with_state(hf_function *function, void *state, MPI_Errhandler *errhandler);
int hf_foreign_file_create_errhandler_with_state(hf_function *function, void *state, MPI_Errhandler *errhandler);
int hf_foreign_session_create_errhandler_with_state(hf_function *function, void *state, MPI_Errhandler *errhandler);
int hf_foreign_win_create_errhandler_with_state(hf_function *function, void *state, MPI_Errhandler *errhandler);
#define hf_foreign_comm_create_errhandler(function, made) \
    hf_foreign_comm_create_errhandler_with_state(function, NULL, made)
#define hf_foreign_file_create_errhandler(function, made) \
    hf_foreign_file_create_errhandler_with_state(function, NULL, made)
#define hf_foreign_session_create_errhandler(function, made) \
    hf_foreign_session_create_errhandler_with_state(function, NULL, made)
#define hf_foreign_win_create_errhandler(function, made) \
    hf_foreign_win_create_errhandler_with_state(function, NULL, made)

int hf_foreign_op_create(hf_function *function, int commute, MPI_Op *op);
int hf_foreign_op_create_c(hf_function *function, int commute, MPI_Op *op);
int hf_foreign_op_create_with_state(hf_function *function, int commute, void *state, MPI_Op *op);

int hf_foreign_grequest_start(hf_function *query, hf_function *release, hf_function *cancel, void *state,
                              MPI_Request *request);

int hf_foreign_register_datarep(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                void *state);
int hf_foreign_register_datarep_c(const char *name, hf_function *read, hf_function *write, hf_function *extent,
                                  void *state);

/* events.c */
int hf_foreign_t_event_register_callback(MPI_T_event_registration registration, MPI_T_cb_safety safety, MPI_Info info,
                                         void *state, hf_function *function);
int hf_foreign_t_event_set_dropped_handler(MPI_T_event_registration registration, hf_function *function);
int hf_foreign_t_event_handle_free(MPI_T_event_registration registration, void *state, hf_function *function);

/* inquiries.c */
int hf_foreign_comm_get_attr(MPI_Comm comm, int keyval, void *value, int *found);
int hf_foreign_win_get_attr(MPI_Win win, int keyval, void *value, int *found);
#define hf_foreign_attr_get hf_foreign_comm_get_attr
int hf_foreign_get_version(int *version, int *subversion);
int hf_foreign_abi_get_version(int *major, int *minor);

/* Updates the value of the MPI_LASTUSEDCODE attribute that the program sees. Call it after adding or removing an error
 * code. */
void hf_last_used_code_out(void);

/* Converts array_of_errcodes to the foreign codes after a failed spawn. Acts only at the root, since the other ranks do
 * not know the array's length. */
void hf_spawn_errors_out(int *codes, int program_count, const int counts[], int root, MPI_Comm comm);

/* datatypes.c */
int hf_foreign_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[], MPI_Datatype types[],
                                  MPI_Datatype *made);
int hf_foreign_type_ub(MPI_Datatype type, MPI_Aint *upper_bound);
int hf_foreign_type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types, int integers[],
                                 MPI_Aint addresses[], MPI_Datatype types[]);
int hf_foreign_type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                   MPI_Count max_large, MPI_Count max_types, int integers[], MPI_Aint addresses[],
                                   MPI_Count large[], MPI_Datatype types[]);
