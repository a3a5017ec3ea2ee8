#include "libmpi/env/sessions.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "libmpi/base/lock.h"
#include "libmpi/base/stack.h"
#include "libmpi/env/runtime.h"
#include "libmpi/gpu/gpu.h"
#include "libmpi/p2p/buffered.h"

static const char *const psets[] = {HF_PSET_WORLD, HF_PSET_SELF};
static bool any_started;

static void destroy(struct hf_object *object)
{
    free(object);
}

static int start(const struct hf_info *info, struct hf_errhandler *errhandler, struct hf_session **session)
{
    const char *wanted = hf_info_value(info, "thread_level");
    int level = wanted ? hf_thread_level_named(wanted) : MPI_THREAD_MULTIPLE;
    if (level < 0)
        return hf_fail(MPI_ERR_ARG, "thread_level is \"%s\", but must name an MPI_THREAD_ constant", wanted);
    HF_TRY(hf_runtime_acquire(level));
    any_started = true;
    *session = hf_allocate(sizeof **session);
    hf_object_init(&(*session)->object, HF_KIND_SESSION, destroy);
    (*session)->thread_level = level;
    return hf_errhandler_set(&(*session)->object, errhandler);
}

int hf_session_init(const struct hf_info *info, struct hf_errhandler *errhandler, struct hf_session **session)
{
    /* Serializes MPI_Session_init. The library's lock is not enough: the first call drops it while joining the job. */
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    if (!hf_errhandler_serves(errhandler, HF_KIND_SESSION))
        return hf_fail(MPI_ERR_ERRHANDLER, "errhandler was not made for sessions");
    int depth = hf_lock_suspend();
    pthread_mutex_lock(&starting);
    hf_lock_resume(depth);
    int error = start(info, errhandler, session);
    pthread_mutex_unlock(&starting);
    return error;
}

int hf_session_finalize(struct hf_session **session)
{
    hf_runtime_release();
    hf_bsend_abandon(*session);
    /* Invalidate the handle explicitly. Releasing the session is not enough, since groups and communicators may still
     * hold references to it. */
    (*session)->object.kind = HF_KIND_NONE;
    hf_release(*session);
    *session = NULL;
    return MPI_SUCCESS;
}

int hf_session_get_info(const struct hf_session *session, struct hf_info **info)
{
    *info = hf_info_new(NULL);
    hf_info_put(*info, "thread_level", hf_thread_level_name(session->thread_level));
    hf_info_put(*info, "mpi_memory_alloc_kinds", hf_memory_kinds());
    return MPI_SUCCESS;
}

int hf_pset_count(int *count)
{
    *count = HF_COUNT_OF(psets);
    return MPI_SUCCESS;
}

int hf_pset_name(int index, int *room, char *name)
{
    if (index < 0 || index >= (int)HF_COUNT_OF(psets))
        return hf_bad_value(MPI_ERR_ARG, "n", index, "at least 0, and less than the number of process sets");
    if (*room < 0)
        return hf_bad_value(MPI_ERR_ARG, "pset_len", *room, "at least 0");
    if (*room && !name)
        return hf_null_argument(MPI_ERR_ARG, "pset_name");
    hf_give_string(psets[index], room, name);
    return MPI_SUCCESS;
}

static int group_of_pset(const char *name, struct hf_group **group)
{
    if (hf_info_says(name, HF_PSET_WORLD))
        *group = hf_group_of_range(hf_state.welcome->world_first, (int)hf_state.welcome->world_size);
    else if (hf_info_says(name, HF_PSET_SELF))
        *group = hf_group_of_range(hf_state.proc, 1);
    else
        return hf_fail(MPI_ERR_ARG, "pset_name is \"%s\", which names no process set", name);
    return MPI_SUCCESS;
}

int hf_pset_info(const char *name, struct hf_info **info)
{
    struct hf_group *group = NULL;
    HF_TRY(group_of_pset(name, &group));
    *info = hf_info_new(NULL);
    hf_info_put_number(*info, "mpi_size", group->size);
    hf_release(group);
    return MPI_SUCCESS;
}

int hf_group_from_session_pset(struct hf_session *session, const char *name, struct hf_group **group)
{
    HF_TRY(group_of_pset(name, group));
    hf_group_in_session(*group, &session->object);
    return MPI_SUCCESS;
}

/* A program that is linked statically has none. */
#pragma weak _DYNAMIC

/* For dl_iterate_phdr: whether a loaded file other than this library has MPI_Session_init as a dynamic symbol. */
static int names_session_init(struct dl_phdr_info *file, HF_UNUSED size_t size, HF_UNUSED void *argument)
{
    static const char symbol[] = "MPI_Session_init";
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < file->dlpi_phnum; i++)
        if (file->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = (const void *)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr);
    if (entry == _DYNAMIC)
        return false;
    uintptr_t names = 0, length = 0;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            length = entry->d_un.d_val;
    }
    /* Most dynamic loaders turn DT_STRTAB into an address, but some leave it as an offset from the load address. */
    if (names && names < file->dlpi_addr)
        names += file->dlpi_addr;
    return names && memmem((const void *)names, length, symbol, sizeof symbol);
}

bool hf_sessions_expected(void)
{
    return any_started || !*hf_module_at((uintptr_t)&any_started).name || dl_iterate_phdr(names_session_init, NULL);
}
