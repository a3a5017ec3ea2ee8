/* The world model. MPI_Init waits for no other process, and MPI_Finalize only for those that are alive. */
#include <pthread.h>
#include <stdio.h>

#include "libmpi/base/attribute.h"
#include "libmpi/client/daemon.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/env/env.h"
#include "libmpi/env/runtime.h"
#include "libmpi/env/sessions.h"
#include "libmpi/p2p/buffered.h"

static _Atomic bool initialized, finalized;
static int thread_level;
static pthread_t main_thread;

static void predefine_comm(MPI_Comm handle, const char *name, struct hf_group *group, uint64_t context)
{
    struct hf_comm *comm = hf_comm_new(NULL, group, NULL);
    hf_errhandler_set(&comm->object, hf_initial_errhandler(NULL));
    strcpy(comm->name, name);
    hf_comm_open(comm, context);
    hf_object_predefine(&comm->object, handle);
}

int hf_init_thread(int required, int *provided)
{
    if (initialized)
        return hf_fail(MPI_ERR_OTHER, "MPI has already been initialized");
    if (!hf_thread_level_name(required))
        return hf_bad_value(MPI_ERR_ARG, "required", required, "an MPI_THREAD_ constant");
    HF_TRY(hf_runtime_acquire(required));
    thread_level = required;
    main_thread = pthread_self();
    hf_info_put(HF_INFO_ENV, "thread_level", hf_thread_level_name(required));
    const struct hf_welcome *welcome = hf_state.welcome;
    predefine_comm(MPI_COMM_WORLD, "MPI_COMM_WORLD", hf_group_of_range(welcome->world_first, (int)welcome->world_size),
                   hf_context_of_world(welcome->world_first));
    predefine_comm(MPI_COMM_SELF, "MPI_COMM_SELF", hf_group_of_range(hf_state.proc, 1), hf_context_propose());
    initialized = true;
    if (provided)
        *provided = required;
    return MPI_SUCCESS;
}

/* Invalidates a predefined communicator's handle. The object lives on while requests refer to it. */
static void withdraw_comm(struct hf_comm *comm)
{
    hf_predefined[comm->object.predefined] = NULL;
    hf_release(comm);
}

int hf_finalize(void)
{
    if (!HF_COMM_WORLD)
        return hf_fail(MPI_ERR_OTHER, finalized ? "MPI has been finalized" : "MPI_Init has not been called");
    /* A forked child may get here through its parent's atexit handlers. It must not finalize on the parent's behalf. */
    if (hf_state.is_forked_child) {
        finalized = true;
        return MPI_SUCCESS;
    }
    /* Delete attributes before anything is shut down, since their callbacks may use all of MPI. */
    HF_TRY(hf_attributes_delete(&HF_COMM_SELF->object));
    HF_TRY(hf_attributes_delete(&HF_COMM_WORLD->object));
    hf_runtime_finalize_world(hf_sessions_expected());
    hf_bsend_abandon(HF_COMM_SELF);
    hf_bsend_abandon(HF_COMM_WORLD);
    hf_bsend_abandon(NULL);
    withdraw_comm(HF_COMM_SELF);
    withdraw_comm(HF_COMM_WORLD);
    finalized = true;
    return MPI_SUCCESS;
}

int hf_initialized(int *flag)
{
    *flag = initialized;
    return MPI_SUCCESS;
}

int hf_finalized(int *flag)
{
    *flag = finalized;
    return MPI_SUCCESS;
}

int hf_query_thread(int *level)
{
    *level = initialized ? thread_level : hf_state.threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    return MPI_SUCCESS;
}

int hf_is_thread_main(int *flag)
{
    *flag = initialized && pthread_equal(main_thread, pthread_self());
    return MPI_SUCCESS;
}

int hf_abort(int code)
{
    char reason[64];
    snprintf(reason, sizeof reason, "rank %d called MPI_Abort with code %d", HF_MAX(hf_world_rank(), 0), code);
    hf_daemon_abort(code, reason);
}
