#include "libmpi/env/runtime.h"

#include <stdlib.h>

#include "libmpi/coll/schedule.h"
#include "libmpi/env/info.h"
#include "libmpi/env/inspection.h"
#include "libmpi/ft/ft.h"
#include "libmpi/message/transfer.h"
#include "libmpi/rma/window.h"
#include "libmpi/runtime/daemon.h"
#include "libmpi/runtime/settings.h"
#include "proto/crash_point.h"

enum { KEPT_HEAP_BYTES = 32 * HF_MIB };

static int users;
static bool joined, left;

static const struct {
    int level;
    const char *name;
} thread_levels[] = {
    {MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
    {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
    {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
    {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"},
};

const char *hf_thread_level_name(int level)
{
    for (size_t i = 0; i < HF_COUNT_OF(thread_levels); i++)
        if (thread_levels[i].level == level)
            return thread_levels[i].name;
    return NULL;
}

int hf_thread_level_named(const char *name)
{
    for (size_t i = 0; i < HF_COUNT_OF(thread_levels); i++)
        if (hf_info_says(name, thread_levels[i].name))
            return thread_levels[i].level;
    return -1;
}

static int join(void)
{
    uint16_t port;
    if (hf_state.welcome)
        return hf_fail(MPI_ERR_OTHER, "an earlier attempt to initialize failed");
    HF_TRY(hf_daemon_join());
    HF_CRASH_POINT("init.welcomed");
    /* After joining, so that a bad setting is reported once for the whole job. */
    HF_TRY(hf_settings_load());
    if (!hf_state.proc)
        hf_settings_warn_of_typos();
    HF_TRY(hf_peers_start(&port));
    hf_transfers_start();
    hf_schedules_start();
    hf_revokes_start();
    hf_agreements_start();
    hf_inspection_start();
    HF_CRASH_POINT("init.listening");
    HF_TRY(hf_daemon_start(port));
    HF_CRASH_POINT("init.started");
    hf_info_fill_environment();
    joined = true;
    return MPI_SUCCESS;
}

/* glibc keeps twice the largest block that it has unmapped. Otherwise a program that frees its scratch arrays in each
 * step faults them in again. Unlike mallopt, this yields to the user's settings. */
static void have_heap_keep_freed_memory(void)
{
#ifndef __SANITIZE_ADDRESS__
    void *volatile block = malloc(KEPT_HEAP_BYTES / 2);
    free(block);
#endif
}

int hf_runtime_acquire(int thread_level)
{
    if (left)
        return hf_fail(MPI_ERR_OTHER,
                       "this process left its job in MPI_Finalize; to stay, start a session before that");
    /* Each user may have a thread of its own. */
    hf_state.multiple |= thread_level >= MPI_THREAD_MULTIPLE || users;
    if (hf_state.multiple)
        hf_lock_enable();
    if (!joined) {
        HF_TRY(join());
        have_heap_keep_freed_memory();
    }
    users++;
    hf_state.active = true;
    hf_state.seat->may_exit = false;
    return MPI_SUCCESS;
}

void hf_runtime_release(bool for_good)
{
    if (users == 1) {
        HF_CRASH_POINT("finalize.entered");
        hf_windows_abandon();
        hf_transfers_flush();
    }
    if (--users)
        return;
    HF_CRASH_POINT("finalize.flushed");
    hf_state.active = false;
    hf_state.seat->may_exit = true;
    HF_CRASH_POINT("finalize.may_exit");
    left = for_good;
    if (for_good)
        hf_daemon_send(HF_RANK_REQUEST(FINALIZE, .finalize = HF_EMPTY));
}
