/* Calls a tool's MPI_T event callbacks, converting their MPI_T_cb_safety argument to the foreign values. */
#include <pthread.h>

#include "libmpi/bindings/foreign/adapters.h"
#include "proto/base/map.h"

/* The tool's dropped-event handlers, by registration. Other callbacks reach their adapters through the user-data
 * pointer, but MPI_T_event_set_dropped_handler takes no such pointer. */
static struct hf_map drop_handlers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void set_drop_handler(MPI_T_event_registration registration, hf_function *function)
{
    pthread_mutex_lock(&lock);
    hf_map_remove(&drop_handlers, (uintptr_t)registration);
    if (function)
        hf_map_put(&drop_handlers, (uintptr_t)registration, (void *)function);
    pthread_mutex_unlock(&lock);
}

static void on_event(MPI_T_event_instance instance, MPI_T_event_registration registration, MPI_T_cb_safety safety,
                     void *state)
{
    const struct hf_closure *closure = state;
    ((MPI_T_event_cb_function *)closure->functions[0])(instance, registration, hf_safety_out(safety), closure->state);
}

static void on_dropped(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety,
                       void *state)
{
    const struct hf_closure *closure = state;
    pthread_mutex_lock(&lock);
    MPI_T_event_dropped_cb_function *function = hf_map_get(&drop_handlers, (uintptr_t)registration);
    pthread_mutex_unlock(&lock);
    if (function)
        function(count, registration, source, hf_safety_out(safety), closure ? closure->state : NULL);
}

static void on_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state)
{
    const struct hf_closure *closure = state;
    set_drop_handler(registration, NULL);
    if (closure->functions[0])
        ((MPI_T_event_free_cb_function *)closure->functions[0])(registration, hf_safety_out(safety), closure->state);
}

int hf_foreign_t_event_register_callback(MPI_T_event_registration registration, MPI_T_cb_safety safety, MPI_Info info,
                                         void *state, hf_function *function)
{
    return HF_CALL(T_event_register_callback)(registration, safety, info,
                                              function ? hf_closure_keep((struct hf_closure){{function}, state}) : NULL,
                                              function ? on_event : NULL);
}

int hf_foreign_t_event_set_dropped_handler(MPI_T_event_registration registration, hf_function *function)
{
    int error = HF_CALL(T_event_set_dropped_handler)(registration, function ? on_dropped : NULL);
    if (!error)
        set_drop_handler(registration, function);
    return error;
}

int hf_foreign_t_event_handle_free(MPI_T_event_registration registration, void *state, hf_function *function)
{
    return HF_CALL(T_event_handle_free)(registration, hf_closure_keep((struct hf_closure){{function}, state}),
                                        on_freed);
}
