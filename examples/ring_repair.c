/* Step 3: survivors keep running. The dead are replaced, and everyone goes back to the last checkpoint.
 *
 *     mpiexec -n 4 --virtual-nodes 4 --on-failure continue --inject node=2@1s ring_repair */
#include "ring.h"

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
    /* The others may be waiting on either object. */
    if (error) {
        MPIX_Comm_revoke(comm);
        MPIX_Win_revoke(win);
    }
    MPI_Win_free(&win);
    return error ? error : find_answer(&state, comm, answer);
}

static int everyone_succeeded(MPI_Comm comm, int error)
{
    int flag = !error;
    if (error && error != MPIX_ERR_PROC_FAILED && error != MPIX_ERR_REVOKED)
        MPI_Abort(comm, error);
    if (error)
        MPIX_Comm_revoke(comm);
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
