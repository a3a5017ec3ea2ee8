/* Sessions and handles of MPI_T performance variables. Reading a variable of class MPI_T_PVAR_CLASS_LEVEL gives its
 * current value. For each other variable the library keeps one running total, and a handle (struct meter) accumulates
 * how much that total grows while the handle is started. */
#include <string.h>

#include "libmpi/tools/common.h"
#include "proto/base/list.h"

#define NS_PER_S 1e9

struct session {
    struct hf_t_object object;
    struct hf_list meters;
};

struct meter {
    struct hf_t_object object;
    struct hf_list link;
    const struct session *session;
    const struct hf_pvar *pvar;
    bool started;
    uint64_t sum, total_seen;
};

static bool is_level(const struct hf_pvar *pvar)
{
    return pvar->class == MPI_T_PVAR_CLASS_LEVEL;
}

static bool is_timer(const struct hf_pvar *pvar)
{
    return pvar->class == MPI_T_PVAR_CLASS_TIMER;
}

int hf_t_pvar_get_index(const char *name, int class, int *index)
{
    int found;
    HF_TRY(hf_t_check(index));
    HF_TRY(hf_t_get_index(HF_T_PVARS, name, &found));
    if (hf_pvars[found].class != class)
        return MPI_T_ERR_INVALID_NAME;
    *index = found;
    return MPI_SUCCESS;
}

int hf_t_pvar_get_info(int index, char *name, int *name_room, int *verbosity, int *class, MPI_Datatype *datatype,
                       MPI_T_enum *choices, char *description, int *description_room, int *bind, int *read_only,
                       int *continuous, int *atomic)
{
    HF_TRY(hf_t_check_index(HF_T_PVARS, index));
    const struct hf_pvar *pvar = &hf_pvars[index];
    hf_t_give_text(pvar->name, name, name_room);
    hf_t_give_text(pvar->description, description, description_room);
    HF_T_GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    HF_T_GIVE(class, pvar->class);
    HF_T_GIVE(datatype, is_timer(pvar) ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG);
    HF_T_GIVE(choices, MPI_T_ENUM_NULL);
    HF_T_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    HF_T_GIVE(read_only, is_level(pvar));
    HF_T_GIVE(continuous, is_level(pvar));
    HF_T_GIVE(atomic, !is_level(pvar));
    return MPI_SUCCESS;
}

static void free_session(struct hf_t_object *object)
{
    HF_LIST_EACH (meter, &((struct session *)object)->meters, struct meter, link)
        hf_t_object_free(&meter->object);
    hf_t_object_free(object);
}

int hf_t_pvar_session_create(MPI_T_pvar_session *handle)
{
    HF_TRY(hf_t_check(handle));
    struct session *session = hf_t_object_new(sizeof *session, HF_T_SESSION, free_session);
    hf_list_init(&session->meters);
    *handle = (MPI_T_pvar_session)session;
    return MPI_SUCCESS;
}

int hf_t_pvar_session_free(MPI_T_pvar_session *handle)
{
    struct session *session;
    HF_TRY(hf_t_check(handle));
    HF_TRY(hf_t_object_find(*handle, HF_T_SESSION, &session));
    free_session(&session->object);
    *handle = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int hf_t_pvar_handle_alloc(MPI_T_pvar_session session_handle, int index, MPI_T_pvar_handle *handle, int *count)
{
    struct session *session;
    HF_TRY(hf_t_object_find(session_handle, HF_T_SESSION, &session));
    HF_TRY(hf_t_check_index(HF_T_PVARS, index));
    HF_TRY(hf_t_check(handle));
    struct meter *meter = hf_t_object_new(sizeof *meter, HF_T_PVAR, NULL);
    meter->session = session;
    meter->pvar = &hf_pvars[index];
    hf_list_append(&session->meters, &meter->link);
    *handle = (MPI_T_pvar_handle)meter;
    HF_T_GIVE(count, 1);
    return MPI_SUCCESS;
}

static int find_meter(MPI_T_pvar_session session_handle, MPI_T_pvar_handle handle, struct meter **meter)
{
    struct session *session;
    HF_TRY(hf_t_object_find(session_handle, HF_T_SESSION, &session));
    HF_TRY(hf_t_object_find(handle, HF_T_PVAR, meter));
    return (*meter)->session == session ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int hf_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    struct meter *meter;
    HF_TRY(hf_t_check(handle));
    HF_TRY(find_meter(session, *handle, &meter));
    hf_list_remove(&meter->link);
    hf_t_object_free(&meter->object);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

static void catch_up(struct meter *meter)
{
    uint64_t total = meter->pvar->total ? *meter->pvar->total : meter->pvar->measure();
    if (is_level(meter->pvar))
        meter->sum = total;
    else if (meter->started)
        meter->sum += total - meter->total_seen;
    meter->total_seen = total;
}

enum change { START, STOP, RESET };

static void apply(struct meter *meter, enum change change)
{
    catch_up(meter);
    if (change == RESET)
        meter->sum = 0;
    else
        meter->started = change == START;
}

static int change_meters(MPI_T_pvar_session session_handle, MPI_T_pvar_handle handle, enum change change)
{
    if (handle == MPI_T_PVAR_ALL_HANDLES) {
        struct session *session;
        HF_TRY(hf_t_object_find(session_handle, HF_T_SESSION, &session));
        HF_LIST_EACH (meter, &session->meters, struct meter, link)
            if (!is_level(meter->pvar))
                apply(meter, change);
        return MPI_SUCCESS;
    }
    struct meter *meter;
    HF_TRY(find_meter(session_handle, handle, &meter));
    if (is_level(meter->pvar))
        return change == RESET ? MPI_T_ERR_PVAR_NO_WRITE : MPI_T_ERR_PVAR_NO_STARTSTOP;
    apply(meter, change);
    return MPI_SUCCESS;
}

int hf_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, START);
}

int hf_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, STOP);
}

int hf_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_meters(session, handle, RESET);
}

static int read_meter(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value, bool resetting)
{
    struct meter *meter;
    HF_TRY(find_meter(session, handle, &meter));
    HF_TRY(hf_t_check(value));
    if (resetting && is_level(meter->pvar))
        return MPI_T_ERR_PVAR_NO_ATOMIC;
    catch_up(meter);
    double seconds = (double)meter->sum / NS_PER_S;
    memcpy(value, is_timer(meter->pvar) ? (void *)&seconds : &meter->sum, sizeof seconds);
    if (resetting)
        meter->sum = 0;
    return MPI_SUCCESS;
}

int hf_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value)
{
    return read_meter(session, handle, value, false);
}

int hf_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *value)
{
    return read_meter(session, handle, value, true);
}

int hf_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *value)
{
    struct meter *meter;
    HF_TRY(find_meter(session, handle, &meter));
    HF_TRY(hf_t_check(value));
    if (is_level(meter->pvar))
        return MPI_T_ERR_PVAR_NO_WRITE;
    catch_up(meter);
    if (!is_timer(meter->pvar)) {
        memcpy(&meter->sum, value, sizeof meter->sum);
        return MPI_SUCCESS;
    }
    double seconds;
    memcpy(&seconds, value, sizeof seconds);
    HF_TRY(hf_t_check(seconds >= 0 && seconds * NS_PER_S < (double)INT64_MAX));
    meter->sum = (uint64_t)(seconds * NS_PER_S);
    return MPI_SUCCESS;
}
