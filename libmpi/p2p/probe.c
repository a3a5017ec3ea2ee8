/* Probes. */
#include "libmpi/p2p/p2p.h"
#include "libmpi/runtime/progress.h"

/* Returns whether the probe is over: it found a message, or has set `*error`. */
static bool look(int source, int tag, struct hf_comm *comm, MPI_Status *status, int *error)
{
    *error = MPI_SUCCESS;
    if (source == MPI_PROC_NULL) {
        hf_status_fill(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        return true;
    }
    struct hf_match_entry *entry = hf_match_message(&comm->p2p->messages, source, tag);
    if (entry)
        hf_status_fill(status, entry->source, entry->tag,
                       (MPI_Count)HF_CONTAINER(entry, struct hf_arrival, entry)->frame.size);
    else if (comm->p2p->revoked)
        *error = MPIX_ERR_REVOKED;
    else if (source == MPI_ANY_SOURCE ? hf_comm_is_stalled(comm) : hf_comm_peer(comm, source)->state == HF_PEER_FAILED)
        *error = hf_comm_explain(comm, MPIX_ERR_PROC_FAILED);
    return entry || *error;
}

int hf_probe(int source, int tag, struct hf_comm *comm, MPI_Status *status)
{
    int error;
    hf_progress();
    HF_WAIT_UNTIL(look(source, tag, comm, status, &error), NULL);
    return error;
}

int hf_iprobe(int source, int tag, struct hf_comm *comm, int *found, MPI_Status *status)
{
    int error;
    hf_progress_once();
    *found = look(source, tag, comm, status, &error) && !error;
    return error;
}
