#include "libmpi/env/runtime.h"

#include <stdlib.h>

#include "libmpi/base/profile.h"
#include "libmpi/base/settings.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/death_futex.h"
#include "libmpi/client/profile.h"
#include "libmpi/coll/schedule.h"
#include "libmpi/env/info.h"
#include "libmpi/env/inspection.h"
#include "libmpi/ft/ft.h"
#include "libmpi/message/pull.h"
#include "libmpi/message/transfer.h"
#include "libmpi/p2p/finalized_peers.h"
#include "libmpi/process/job_request.h"
#include "libmpi/progress/progress.h"
#include "libmpi/rma/window.h"
#include "libmpi/snapshot/snapshot.h"
#include "libmpi/transport/fabric/fabric.h"
#include "libmpi/transport/selector/selector.h"
#include "proto/base/crash_point.h"

static int users;
static bool joined, left, world_finalized, is_known_to_be_back;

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

static void on_world_finalized(void)
{
    world_finalized = true;
    hf_state.unsaveable_calls++;
    /* This process discarded unmatched messages during MPI_Finalize. Start keeping them again right now, since the
     * current poll may bring a message from a peer that has already started a session. */
    hf_transfers_reopen();
}

/* Runs in the progress thread of a process that has just been restored. */
static int join_again(void)
{
    uint16_t port;
    HF_TRY(hf_transports_start(&port));
    hf_peers_attach_again();
    hf_pull_start();
    hf_inspection_start();
    HF_TRY(hf_daemon_start(port));
    hf_agreements_contribute_again();
    if (hf_state.welcome->profiles)
        hf_profile_start();
    return MPI_SUCCESS;
}

static int join(void)
{
    uint16_t port;
    if (hf_state.welcome)
        return hf_fail(MPI_ERR_OTHER, "an earlier attempt to initialize failed");
    HF_TRY(hf_daemon_join());
    HF_CRASH_POINT("init.welcomed");
    /* Load the settings after joining, so that a bad one is reported once for the job and not by every rank. */
    HF_TRY(hf_settings_load());
    if (hf_state.welcome->restores)
        hf_snapshot_restore();
    if (!hf_state.proc)
        hf_settings_warn_of_typos();
    HF_TRY(hf_transports_start(&port));
    hf_transfers_start();
    hf_finalized_peers_start();
    hf_daemon_on_world_finalized(on_world_finalized);
    hf_schedules_start();
    hf_revokes_start();
    hf_agreements_start();
    hf_inspection_start();
    hf_snapshots_start(join_again);
    HF_CRASH_POINT("init.listening");
    HF_TRY(hf_daemon_start(port));
    HF_CRASH_POINT("init.started");
    hf_info_fill_environment();
    if (hf_state.welcome->profiles)
        hf_profile_start();
    joined = true;
    return MPI_SUCCESS;
}

int hf_runtime_acquire(int thread_level)
{
    if (left)
        return hf_fail(MPI_ERR_OTHER,
                       "this process left its job in MPI_Finalize; to stay, start a session before that");
    /* Use the library's lock for MPI_THREAD_MULTIPLE, and also if a session or the world model is already active, since
     * the program may use the old and the new one from different threads. */
    hf_state.multiple |= thread_level >= MPI_THREAD_MULTIPLE || users;
    if (hf_state.multiple)
        hf_lock_enable();
    if (!joined)
        HF_TRY(join());
    /* When a session starts after MPI_Finalize, wait until every daemon knows that this process is active again. A
     * daemon that still took it for finalized would leave it out of an agreement. */
    if (world_finalized && !is_known_to_be_back) {
        is_known_to_be_back = true;
        hf_job_request_await_all_daemons();
    }
    users++;
    hf_state.active = true;
    hf_state.mailbox->may_exit = false;
    return MPI_SUCCESS;
}

static void release(struct hf_finalization how)
{
    how.idle = users == 1;
    if (how.idle) {
        HF_CRASH_POINT("finalize.entered");
        hf_daemon_send_profile();
        hf_windows_abandon();
        hf_transfers_finish();
        how.farewell = hf_peers_say_farewell(&how.told);
        hf_peers_flush();
        HF_CRASH_POINT("finalize.flushed");
    }
    left = how.for_good;
    /* Of the ways to finalize, a restored process repeats only the usual one. */
    hf_state.unsaveable_calls += how.waits && !how.idle;
    if (how.idle || how.waits)
        hf_daemon_finalize(&how);
    free(how.told.values);
    hf_progress_expect_daemon(true);
    HF_WAIT_UNTIL(!how.waits || world_finalized, NULL);
    hf_progress_expect_daemon(false);
    hf_transfers_reopen();
    if (--users)
        return;
    hf_state.active = false;
    hf_state.mailbox->may_exit = true;
    HF_CRASH_POINT("finalize.may_exit");
    if (left)
        hf_death_futex_note_left(hf_fabric_detach);
}

void hf_runtime_release(void)
{
    if (!hf_state.is_forked_child)
        release((struct hf_finalization){0});
}

void hf_runtime_finalize_world(bool may_start_session)
{
    release((struct hf_finalization){.waits = true, .for_good = users == 1 && !may_start_session});
}
