/* The tools interface (MPI_T). Its set of variables and events never changes at run time, and none of them is bound to
 * an MPI object. */
#pragma once

#include <mpi.h>

/* The four kinds of item that MPI_T looks up by index and by name. */
enum hf_t_list { HF_T_CVARS, HF_T_PVARS, HF_T_EVENTS, HF_T_CATEGORIES };

int hf_t_init_thread(int required, int *provided);
int hf_t_finalize(void);

int hf_t_get_num(enum hf_t_list list, int *count);
int hf_t_get_index(enum hf_t_list list, const char *name, int *index);
int hf_t_enum_get_info(MPI_T_enum handle, int *count, char *name, int *name_room);
int hf_t_enum_get_item(MPI_T_enum handle, int index, int *value, char *name, int *name_room);
int hf_t_category_get_info(int category, char *name, int *name_room, char *description, int *description_room,
                           int *cvars, int *pvars, int *subcategories);
int hf_t_category_get_num_events(int category, int *count);
int hf_t_category_list(enum hf_t_list list, int category, int room, int *indices);
int hf_t_category_changed(int *update_number);

int hf_t_cvar_get_info(int index, char *name, int *name_room, int *verbosity, MPI_Datatype *datatype,
                       MPI_T_enum *choices, char *description, int *description_room, int *bind, int *scope);
int hf_t_cvar_handle_alloc(int index, MPI_T_cvar_handle *handle, int *count);
int hf_t_cvar_handle_free(MPI_T_cvar_handle *handle);
int hf_t_cvar_read(MPI_T_cvar_handle handle, void *value);
int hf_t_cvar_write(MPI_T_cvar_handle handle, const void *value);

int hf_t_pvar_get_index(const char *name, int class, int *index);
int hf_t_pvar_get_info(int index, char *name, int *name_room, int *verbosity, int *class, MPI_Datatype *datatype,
                       MPI_T_enum *choices, char *description, int *description_room, int *bind, int *read_only,
                       int *continuous, int *atomic);
int hf_t_pvar_session_create(MPI_T_pvar_session *session);
int hf_t_pvar_session_free(MPI_T_pvar_session *session);
int hf_t_pvar_handle_alloc(MPI_T_pvar_session session, int index, MPI_T_pvar_handle *handle, int *count);
int hf_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle);
int hf_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle);
int hf_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle);
int hf_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle);
int hf_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value);
int hf_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value);
int hf_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *value);

int hf_t_source_get_num(int *count);
int hf_t_source_get_info(int index, char *name, int *name_room, char *description, int *description_room,
                         MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *most_ticks,
                         MPI_Info *info);
int hf_t_source_get_timestamp(int index, MPI_Count *timestamp);

int hf_t_event_get_info(int index, char *name, int *name_room, int *verbosity, MPI_Datatype *datatypes,
                        MPI_Aint *displacements, int *element_room, MPI_T_enum *element_names, MPI_Info *info,
                        char *description, int *description_room, int *bind);
int hf_t_event_read(MPI_T_event_instance instance, int element, void *buffer);
int hf_t_event_copy(MPI_T_event_instance instance, void *buffer);
int hf_t_event_get_timestamp(MPI_T_event_instance instance, MPI_Count *timestamp);
int hf_t_event_get_source(MPI_T_event_instance instance, int *source);

int hf_t_event_handle_alloc(int index, MPI_T_event_registration *handle);
int hf_t_event_handle_free(MPI_T_event_registration handle, void *user_data, MPI_T_event_free_cb_function *function);
int hf_t_event_register_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *user_data,
                                 MPI_T_event_cb_function *function);
int hf_t_event_set_dropped_handler(MPI_T_event_registration handle, MPI_T_event_dropped_cb_function *function);
int hf_t_event_set_info(MPI_T_event_registration handle, MPI_T_cb_safety safety);
int hf_t_event_get_used_info(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info *info);
