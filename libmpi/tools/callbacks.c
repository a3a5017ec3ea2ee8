/* Keeps the MPI_T event registrations, and runs their callbacks. An event arises while the library polls, perhaps on
 * the progress thread, so it is queued. Its callback runs just before the next MPI call returns, with no lock held, as
 * error handlers do. Callbacks run one at a time and in order, and may call any MPI function. */
#include <stdlib.h>

#include "libmpi/base/lock.h"
#include "libmpi/tools/common.h"
#include "proto/base/list.h"

static const MPI_T_cb_safety safeties[] = {MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                           MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};

struct callback {
    MPI_T_event_cb_function *function;
    void *user_data;
};

struct registration {
    struct hf_t_object object;
    struct hf_list link;
    enum hf_incident_kind kind;
    struct callback callbacks[HF_COUNT_OF(safeties)];
    MPI_T_event_dropped_cb_function *on_dropped;
    MPI_T_event_free_cb_function *on_free;
    void *free_data;
};

/* A queued call to a tool's callback: for an event (EVENT), for dropped events (LOSS), or for the freeing of a
 * registration (END). END is queued so that the registration is not freed before its queued events are delivered. */
struct delivery {
    struct hf_list link;
    enum { EVENT, LOSS, END } what;
    struct registration *registration;
    struct hf_event_instance *instance; /* for an event */
    MPI_Count dropped;                  /* for LOSS: how many events were dropped */
};

static struct hf_list registrations = HF_LIST_INIT(registrations);
static struct hf_list due = HF_LIST_INIT(due);
static int events_due;
static bool delivering;

/* Returns the registration's callback with the lowest safety level. Its `function` is NULL if no callback is
 * registered. */
static struct callback callback_of(const struct registration *registration)
{
    size_t level = 0;
    while (level + 1 < HF_COUNT_OF(safeties) && !registration->callbacks[level].function)
        level++;
    return registration->callbacks[level];
}

static void deliver(const struct delivery *delivery)
{
    struct registration registration = *delivery->registration;
    struct callback callback = callback_of(&registration);
    MPI_T_event_registration handle = (MPI_T_event_registration)delivery->registration;
    hf_lock_release();
    if (delivery->what == EVENT && callback.function)
        callback.function((MPI_T_event_instance)delivery->instance, handle, MPI_T_CB_REQUIRE_NONE, callback.user_data);
    else if (delivery->what == LOSS && registration.on_dropped)
        registration.on_dropped(delivery->dropped, handle, 0, MPI_T_CB_REQUIRE_NONE, callback.user_data);
    else if (delivery->what == END && registration.on_free)
        registration.on_free(handle, MPI_T_CB_REQUIRE_NONE, registration.free_data);
    hf_lock_acquire();
}

static void deliver_all(void)
{
    if (delivering)
        return;
    delivering = true;
    struct delivery *delivery;
    while ((delivery = HF_LIST_FIRST(&due, struct delivery, link))) {
        hf_list_remove(&delivery->link);
        events_due -= delivery->what == EVENT;
        deliver(delivery);
        if (delivery->what == EVENT)
            hf_t_object_free(&delivery->instance->object);
        if (delivery->what == END)
            free(delivery->registration);
        free(delivery);
    }
    delivering = false;
}

static struct delivery *queue(struct delivery model)
{
    struct delivery *delivery = hf_duplicate(&model, sizeof model);
    hf_list_append(&due, &delivery->link);
    hf_lock_defer(deliver_all);
    return delivery;
}

/* Counts an event that was dropped because the queue is full. A registration's consecutive drops are counted in a
 * single LOSS entry, so that drops cannot grow the queue without limit. */
static void drop_event(struct registration *registration)
{
    for (struct hf_list *at = due.previous; at != &due; at = at->previous) {
        struct delivery *delivery = HF_CONTAINER(at, struct delivery, link);
        if (delivery->what == EVENT)
            break;
        if (delivery->registration == registration) {
            delivery->dropped++;
            return;
        }
    }
    queue((struct delivery){.what = LOSS, .registration = registration, .dropped = 1});
}

static void on_incident(const struct hf_incident *incident)
{
    HF_LIST_EACH (registration, &registrations, struct registration, link) {
        if (registration->kind != incident->kind || !callback_of(registration).function)
            continue;
        if (events_due >= hf_settings.event_queue) {
            drop_event(registration);
            continue;
        }
        struct hf_event_instance *instance = hf_t_object_new(sizeof *instance, HF_T_INSTANCE, NULL);
        instance->incident = *incident;
        instance->time_ns = hf_now_ns();
        events_due++;
        queue((struct delivery){.what = EVENT, .registration = registration, .instance = instance});
    }
}

static void end_registration(struct hf_t_object *object)
{
    struct registration *registration = (struct registration *)object;
    hf_t_object_withdraw(object);
    hf_list_remove(&registration->link);
    queue((struct delivery){.what = END, .registration = registration});
}

/* Ends a registration at MPI_T_finalize. Its callbacks are cleared, so that events still in the queue are skipped: with
 * MPI_T finalized, a callback could not read its event. */
static void abandon_registration(struct hf_t_object *object)
{
    struct registration *registration = (struct registration *)object;
    *registration = (struct registration){.object = *object, .link = registration->link};
    end_registration(object);
}

int hf_t_event_handle_alloc(int index, MPI_T_event_registration *handle)
{
    HF_TRY(hf_t_check_index(HF_T_EVENTS, index));
    HF_TRY(hf_t_check(handle));
    /* The callbacks run when the library's lock is released, so locking must be on. It is turned on here, and not at
     * start-up, so that a program with no registrations pays nothing for events. */
    hf_lock_enable();
    hf_incidents_listen(on_incident);
    struct registration *registration = hf_t_object_new(sizeof *registration, HF_T_REGISTRATION, abandon_registration);
    registration->kind = (enum hf_incident_kind)index;
    hf_list_append(&registrations, &registration->link);
    *handle = (MPI_T_event_registration)registration;
    return MPI_SUCCESS;
}

int hf_t_event_handle_free(MPI_T_event_registration handle, void *user_data, MPI_T_event_free_cb_function *function)
{
    struct registration *registration;
    HF_TRY(hf_t_object_find(handle, HF_T_REGISTRATION, &registration));
    registration->on_free = function;
    registration->free_data = user_data;
    end_registration(&registration->object);
    return MPI_SUCCESS;
}

static int find_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, struct callback **callback)
{
    struct registration *registration;
    HF_TRY(hf_t_object_find(handle, HF_T_REGISTRATION, &registration));
    for (size_t level = 0; level < HF_COUNT_OF(safeties); level++) {
        *callback = &registration->callbacks[level];
        if (safeties[level] == safety)
            return MPI_SUCCESS;
    }
    return MPI_T_ERR_INVALID;
}

int hf_t_event_register_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *user_data,
                                 MPI_T_event_cb_function *function)
{
    struct callback *callback;
    HF_TRY(find_callback(handle, safety, &callback));
    *callback = (struct callback){function, user_data};
    return MPI_SUCCESS;
}

int hf_t_event_set_dropped_handler(MPI_T_event_registration handle, MPI_T_event_dropped_cb_function *function)
{
    struct registration *registration;
    HF_TRY(hf_t_object_find(handle, HF_T_REGISTRATION, &registration));
    registration->on_dropped = function;
    return MPI_SUCCESS;
}

int hf_t_event_set_info(MPI_T_event_registration handle, MPI_T_cb_safety safety)
{
    return find_callback(handle, safety, &(struct callback *){NULL});
}

int hf_t_event_get_used_info(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info *info)
{
    HF_TRY(hf_t_event_set_info(handle, safety));
    HF_TRY(hf_t_check(info));
    hf_t_give_info(info);
    return MPI_SUCCESS;
}
