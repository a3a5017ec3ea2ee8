/* A revoke takes effect in the calling process at once, and reaches the others by the daemons' reliable broadcast. */
#include "libmpi/base/statistics.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/ulfm.h"
#include "libmpi/coll/schedule.h"
#include "libmpi/ft/ft.h"
#include "libmpi/message/transfer.h"
#include "proto/base/crash_point.h"

static void (**listeners)(struct hf_comm *comm);
static size_t listener_count;

void hf_revokes_listen(void (*listener)(struct hf_comm *comm))
{
    *HF_APPEND(listeners, listener_count) = listener;
}

static void revoke_here(uint64_t context)
{
    const struct hf_inbox *inbox = hf_inbox_for(context + HF_CONTEXT_P2P);
    if (inbox && inbox->owner && !inbox->revoked)
        hf_note_revoke(context, ((const struct hf_comm *)inbox->owner)->size);
    hf_release(hf_context_revoke(context + HF_CONTEXT_P2P));
    hf_release(hf_context_revoke(context + HF_CONTEXT_PARTITIONED));
    struct hf_comm *comm = hf_context_revoke(context + HF_CONTEXT_COLLECTIVE);
    if (!comm)
        return;
    hf_schedules_interrupt(comm);
    for (size_t i = 0; i < listener_count; i++)
        listeners[i](comm);
    hf_release(comm);
}

static void on_revoked(const struct hf_revocation *revoke)
{
    if (revoke->collectives_only)
        hf_schedules_note_given_up(revoke);
    else
        revoke_here(revoke->context);
}

int hf_comm_revoke(struct hf_comm *comm)
{
    if (comm->p2p->revoked)
        return MPI_SUCCESS;
    hf_daemon_revoke(&(struct hf_revocation){.context = comm->context}, hf_comm_runs(comm));
    HF_CRASH_POINT("revoke.sent");
    revoke_here(comm->context);
    return MPI_SUCCESS;
}

int hf_comm_is_revoked(struct hf_comm *comm, int *revoked)
{
    hf_daemon_check();
    *revoked = comm->p2p->revoked;
    return MPI_SUCCESS;
}

void hf_revokes_start(void)
{
    hf_daemon_on_revoked(on_revoked);
}
