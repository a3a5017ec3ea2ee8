"""Touches each chapter of MPI through mpi4py, and prints what it gets."""

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
results = [MPI.Query_thread(), world.Get_attr(MPI.TAG_UB) >= 32767]

status = MPI.Status()
request = world.isend({"from": rank}, (rank + 1) % size, tag=5)
results += [world.recv(status=status), status.source, status.tag, request.wait()]

numbers = numpy.arange(100_000, dtype="f8") * (rank + 1)
world.Allreduce(MPI.IN_PLACE, numbers)
largest = MPI.Op.Create(lambda a, b, _: numpy.maximum(*(numpy.frombuffer(each) for each in (a, b)),
                                                      out=numpy.frombuffer(b)), commute=True)
peak = numpy.array([rank + 0.5])
world.Iallreduce(MPI.IN_PLACE, peak, largest).Wait()
results += [numbers.sum(), peak[0], world.alltoall([(rank, to) for to in range(size)]), world.scan(rank + 1)]

grid = world.Create_cart([size], periods=[False])
results += [grid.Shift(0, 1), grid.topology, grid.neighbor_allgather(rank), MPI.Comm.Compare(grid, world)]

block = MPI.INT.Create_darray(size, rank, [8], [MPI.DISTRIBUTE_CYCLIC], [MPI.DISTRIBUTE_DFLT_DARG], [size]).Commit()
results += [block.Get_envelope()[-1], block.decode()[1:], block.extent]

key = MPI.Comm.Create_keyval(copy_fn=lambda comm, key, value: value + 1)
world.Set_attr(key, 41)
results.append(world.Dup().Get_attr(key))

window = MPI.Win.Allocate(8, 8, comm=world)
numpy.frombuffer(window, "i8")[0] = 0
window.Fence()
window.Accumulate(numpy.array([rank + 1], "i8"), 0)
window.Fence()
results += [int(numpy.frombuffer(window, "i8")[0]), window.flavor]
window.Free()

file = MPI.File.Open(world, "numbers", MPI.MODE_RDWR | MPI.MODE_CREATE)
file.Set_view(0, MPI.INT, block)
file.Write_all(numpy.full(8 // size, rank, "i4"))
results.append(file.amode)
file.Close()
world.Barrier()
results.append(numpy.fromfile("numbers", "i4").tolist())

try:
    world.Bcast(peak, root=size)
except MPI.Exception as problem:
    results.append(problem.Get_error_class())

for line in world.gather(results) or []:
    print(line)
