#include "libmpi/base/statistics.h"

#include <mpi.h>

#include "libmpi/base/state.h"

struct hf_statistics hf_statistics;

static uint64_t recovering_since_ns;
static void (*listener)(const struct hf_incident *incident);

void hf_recovery_begin(void)
{
    if (!recovering_since_ns)
        recovering_since_ns = hf_now_ns();
}

void hf_recovery_end(void)
{
    if (recovering_since_ns)
        hf_statistics.recovery_ns += hf_now_ns() - recovering_since_ns;
    recovering_since_ns = 0;
}

void hf_incidents_listen(void (*new_listener)(const struct hf_incident *incident))
{
    listener = new_listener;
}

void hf_note_failure(uint32_t proc, bool with_node)
{
    uint32_t rank = proc - hf_state.welcome->world_first;
    int world_rank = rank < hf_state.welcome->world_size ? (int)rank : MPI_UNDEFINED;
    hf_recovery_begin();
    if (listener)
        listener(&(struct hf_incident){HF_INCIDENT_FAILURE, .failure = {world_rank, (int)proc, with_node}});
}

void hf_note_revoke(uint64_t context, int size)
{
    hf_statistics.revokes++;
    if (listener)
        listener(&(struct hf_incident){HF_INCIDENT_REVOKE, .revoke = {context, size}});
}
