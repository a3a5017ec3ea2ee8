"""The fatal handler ends the job with a message that names the call, the rank and the argument."""

import pytest

from support import jobs

MESSAGES = {
    "color": "MPI_Comm_split failed on rank 1: color is -5, but must be at least 0, or MPI_UNDEFINED (MPI_ERR_ARG)",
    "handle": "MPI_Group_size failed on rank 1: group is MPI_GROUP_NULL (MPI_ERR_GROUP)",
    "own": "MPI_Comm_call_errhandler failed on rank 1: the mesh is ",
    "late": "MPI_Comm_rank failed on rank 1: MPI has been finalized",
}


@pytest.mark.parametrize("mistake", MESSAGES)
def test_message(mistake):
    job = jobs.mpiexec("-n", 2, jobs.program("mpi/env/errors"), mistake)
    assert job.status != 0 and MESSAGES[mistake] in job.stderr and "\033" not in job.stderr, job
