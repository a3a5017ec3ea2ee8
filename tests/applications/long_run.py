"""Programs with no provision for failures, which print a line for each step. The argument names the package to use."""

import sys
import time

import numpy
from mpi4py import MPI

STEPS = 300
world = MPI.COMM_WORLD


def with_numpy():
    values = numpy.random.default_rng(world.rank).random((200, 200))
    for _ in range(STEPS):
        values = numpy.tanh(values @ world.sendrecv(values, (world.rank + 1) % world.size) / 100 - 0.3)
        with open(f"trace.{world.rank}", "a") as trace:
            print(values[0, 0], file=trace)
        numpy.save(f"values.{world.rank}.npy", values)
        yield world.allreduce(values.sum())


def with_h5py():
    import h5py
    with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
        totals = file.create_dataset("totals", (world.size, 1000), "f8", track_times=False)
        totals[world.rank] = 0
        for step in range(STEPS):
            totals[world.rank] += numpy.arange(1000) * (step + world.rank)
            frame = file.create_dataset(f"frame{step}", (world.size, 1000), "f8", track_times=False)
            with frame.collective:
                frame[world.rank] = totals[world.rank]
            yield world.allreduce(frame[world.rank].sum())


def with_petsc4py():
    from petsc4py import PETSc
    size = 2000
    matrix = PETSc.Mat().createAIJ([size, size], nnz=3)
    for row in range(*matrix.getOwnershipRange()):
        for column in range(max(row - 1, 0), min(row + 2, size)):
            matrix[row, column] = 2.1 if column == row else -1
    matrix.assemble()
    solution, load = matrix.createVecs()
    load.set(1)
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    viewer = PETSc.Viewer().createBinary("solutions", "w")
    for _ in range(STEPS):
        solver.solve(load, solution)
        solution.view(viewer)
        load.waxpy(0.05, solution, load.copy())
        yield solution.norm()
    viewer.destroy()


for number, result in enumerate({"numpy": with_numpy, "h5py": with_h5py, "petsc4py": with_petsc4py}[sys.argv[1]]()):
    if world.rank == 0:
        print(f"step {number}: {result!r}", flush=True)
    time.sleep(0.01)
