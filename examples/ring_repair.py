"""Step 3 in Python: the computation of ring.h, with the same answer. The dead are replaced, and everyone goes back to
the last checkpoint. docs/python.md says how to set up mpi4py.

    mpiexec -n 4 --on-failure continue --inject rank=2@2s python3 ring_repair.py [STEPS [MICROSECONDS-PER-STEP]]
"""

import sys
import time
from array import array

import holdfast
from mpi4py import MPI

CELLS, STEPS_PER_SAVE, MASK = 4096, 10, 2**64 - 1
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
PAUSE_S = (int(sys.argv[2]) if len(sys.argv) > 2 else 1000) / 1e6
FAILURES = holdfast.ERR_PROC_FAILED, holdfast.ERR_PROC_FAILED_PENDING, holdfast.ERR_REVOKED


def take_step(comm: MPI.Intracomm, state: "array[int]") -> None:
    """The state is the count of steps taken, and then the cells."""
    edge = state[-1:]
    comm.Sendrecv_replace(edge, dest=(comm.rank + 1) % comm.size, source=(comm.rank - 1) % comm.size)
    before = edge[0]
    for i in range(1, len(state)):
        before = state[i] = (state[i] * 0x9e3779b97f4a7c15 + (before >> 7)) & MASK
    state[0] += 1
    time.sleep(PAUSE_S)


def give_up(comm: MPI.Intracomm, problem: MPI.Exception) -> None:
    """Frees those who wait for this rank. No repair cures an error that does not come of a failure, so that is raised.
    Waitall and its like hide a failure behind ERR_IN_STATUS, so then the communicator must tell."""
    if problem.Get_error_class() == MPI.ERR_IN_STATUS:
        if not holdfast.is_revoked(comm) and not holdfast.get_failed(comm).size:
            raise problem
    elif problem.Get_error_class() not in FAILURES:
        raise problem
    holdfast.revoke(comm)


def compute(comm: MPI.Intracomm) -> int:
    state = array("Q", [0, *range(comm.rank * CELLS, (comm.rank + 1) * CELLS)])
    win = MPI.Win.Create(state, comm=comm)
    try:
        if holdfast.restore(win, "ring") and comm.rank == 0:
            print(f"resumed at step {state[0]}", flush=True)
        while state[0] < STEPS:
            take_step(comm, state)
            if state[0] % STEPS_PER_SAVE == 0:
                holdfast.checkpoint(win, "ring")
        answer = state[-1:]
        comm.Allreduce(MPI.IN_PLACE, answer, MPI.BXOR)
        return int(answer[0])
    except MPI.Exception as problem:
        # The others may be waiting on either object.
        holdfast.revoke(win)
        give_up(comm, problem)
        raise
    finally:
        win.Free()


def attempt(comm: MPI.Intracomm) -> int | None:
    """Returns the answer at every rank, or None at every survivor."""
    answer = None
    try:
        answer = compute(comm)
    except MPI.Exception as problem:
        give_up(comm, problem)
    try:
        return answer if holdfast.agree(comm, answer is not None) else None
    except MPI.Exception:
        return None


def main() -> None:
    comm = holdfast.rejoin() or MPI.COMM_WORLD
    while (answer := attempt(comm)) is None:
        broken, comm = comm, holdfast.repair(comm)
        if broken != MPI.COMM_WORLD:
            broken.Free()
    if comm.rank == 0:
        print(f"answer {answer:016x}")


if __name__ == "__main__":
    main()
