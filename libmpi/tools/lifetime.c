/* Initializes and finalizes the tools interface (MPI_T), and creates, validates and frees its handles. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/base/lock.h"
#include "libmpi/tools/common.h"
#include "proto/base/map.h"

static int users;
static struct hf_map objects;

int hf_t_check(bool arguments_are_good)
{
    return !users ? MPI_T_ERR_NOT_INITIALIZED : arguments_are_good ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int hf_t_init_thread(int required, int *provided)
{
    if (!provided || (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
                      required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE))
        return MPI_T_ERR_INVALID;
    if (required == MPI_THREAD_MULTIPLE)
        hf_lock_enable();
    if (hf_settings_load()) {
        /* Print why the settings could not be loaded, since MPI_T calls have no error handler to report the reason. */
        fprintf(stderr, "holdfast: %s\n", hf_error_detail());
        return MPI_T_ERR_CANNOT_INIT;
    }
    users++;
    *provided = required;
    return MPI_SUCCESS;
}

int hf_t_finalize(void)
{
    HF_TRY(hf_t_check(true));
    if (--users)
        return MPI_SUCCESS;
    struct hf_t_object **owners = NULL;
    size_t count = 0;
    HF_MAP_EACH (object, &objects, struct hf_t_object)
        if (object->abandon)
            *HF_APPEND(owners, count) = object;
    for (size_t i = 0; i < count; i++)
        owners[i]->abandon(owners[i]);
    free(owners);
    return MPI_SUCCESS;
}

void *hf_t_object_new(size_t size, enum hf_t_kind kind, void (*abandon)(struct hf_t_object *object))
{
    struct hf_t_object *object = hf_allocate(size);
    *object = (struct hf_t_object){kind, abandon};
    hf_map_put(&objects, (uintptr_t)object, object);
    return object;
}

void hf_t_object_withdraw(struct hf_t_object *object)
{
    hf_map_remove(&objects, (uintptr_t)object);
}

void hf_t_object_free(struct hf_t_object *object)
{
    hf_t_object_withdraw(object);
    free(object);
}

int hf_t_object_find(const void *handle, enum hf_t_kind kind, void *object)
{
    HF_TRY(hf_t_check(true));
    struct hf_t_object *found = hf_map_get(&objects, (uintptr_t)handle);
    if (!found || found->kind != kind)
        return kind == HF_T_SESSION ? MPI_T_ERR_INVALID_SESSION : MPI_T_ERR_INVALID_HANDLE;
    memcpy(object, &found, sizeof found);
    return MPI_SUCCESS;
}
