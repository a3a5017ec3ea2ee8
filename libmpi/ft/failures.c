/* Listing and acknowledging a communicator's failed processes. */
#include "libmpi/client/daemon.h"
#include "libmpi/ft/ft.h"

static void catch_up(struct hf_comm *comm)
{
    hf_daemon_check();
    hf_comm_update_failed(comm);
}

int hf_comm_get_failed(struct hf_comm *comm, struct hf_group **failed)
{
    catch_up(comm);
    *failed = hf_group_of_procs(comm->failed, (int)comm->failed_count);
    return MPI_SUCCESS;
}

int hf_comm_ack_failed(struct hf_comm *comm, int wanted, int *acknowledged)
{
    catch_up(comm);
    comm->acknowledged_count = HF_MAX(comm->acknowledged_count, HF_MIN((size_t)wanted, comm->failed_count));
    *acknowledged = (int)comm->acknowledged_count;
    return MPI_SUCCESS;
}

int hf_comm_failure_ack(struct hf_comm *comm)
{
    catch_up(comm);
    comm->acknowledged_count = comm->failed_count;
    return MPI_SUCCESS;
}

int hf_comm_failure_get_acked(struct hf_comm *comm, struct hf_group **acknowledged)
{
    *acknowledged = hf_group_of_procs(comm->failed, (int)comm->acknowledged_count);
    return MPI_SUCCESS;
}
