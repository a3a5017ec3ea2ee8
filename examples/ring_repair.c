/* Step 3 of docs/surviving.md: the surviving ranks keep running. Failed ranks are replaced by new processes, and every
 * rank goes back to the last checkpoint.
 *
 *     mpiexec -n 4 --virtual-nodes 4 --on-failure continue --inject node=2@1s ring_repair */
#include "ring.h"

/* Whether `error` was caused by a process failure. Calls such as MPI_Waitall return only MPI_ERR_IN_STATUS, so for that
 * error ask whether the communicator is revoked or has a failed member. */
static int comes_of_a_failure(MPI_Comm comm, int error)
{
    MPI_Group failed;
    int class, dead, revoked;
    MPI_Error_class(error, &class);
    if (class != MPI_ERR_IN_STATUS)
        return class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_PROC_FAILED_PENDING || class == MPIX_ERR_REVOKED;
    MPIX_Comm_is_revoked(comm, &revoked);
    MPIX_Comm_get_failed(comm, &failed);
    MPI_Group_size(failed, &dead);
    MPI_Group_free(&failed);
    return revoked || dead;
}

/* After a process failure, revokes the communicator to unblock the ranks that wait for this one. Aborts the job on any
 * other error, since a repair would not cure it. */
static void give_up(MPI_Comm comm, int error)
{
    if (!comes_of_a_failure(comm, error))
        MPI_Abort(comm, error);
    MPIX_Comm_revoke(comm);
}

static int compute(MPI_Comm comm, uint64_t *answer)
{
    static struct state state;
    MPI_Win win;
    MPI_Count version;
    begin(&state, comm);
    int error = MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, comm, &win);
    if (error)
        return error;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (!(error = MPIX_Win_restore(win, "ring", &version)))
        say_resumed(&state, comm);
    while (!error && state.step < steps)
        if (!(error = advance(&state, comm)))
            error = MPIX_Win_checkpoint(win, "ring", &version);
    /* Other ranks may be blocked on the communicator or on the window, so revoke both. */
    if (error) {
        give_up(comm, error);
        MPIX_Win_revoke(win);
    }
    MPI_Win_free(&win);
    return error ? error : find_answer(&state, comm, answer);
}

static int everyone_succeeded(MPI_Comm comm, int error)
{
    int flag = !error;
    if (error)
        give_up(comm, error);
    return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

int main(int argc, char **argv)
{
    MPI_Comm comm;
    uint64_t answer = 0;
    MPI_Init(&argc, &argv);
    read_arguments(argc, argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (MPIX_Comm_rejoin(&comm))
        MPI_Abort(MPI_COMM_WORLD, 1);
    if (comm == MPI_COMM_NULL)
        comm = MPI_COMM_WORLD;

    while (!everyone_succeeded(comm, compute(comm, &answer))) {
        MPI_Comm broken = comm;
        if (MPIX_Comm_repair(broken, &comm))
            MPI_Abort(broken, 1);
        if (broken != MPI_COMM_WORLD)
            MPI_Comm_free(&broken);
    }
    say_answer(answer, comm);
    return MPI_Finalize();
}
