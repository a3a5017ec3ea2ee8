"""Writes one HDF5 file from all ranks, collectively and not, and reads it back."""

import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
columns = numpy.arange(300 * 200, dtype="f8").reshape(300, 200) + rank

with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
    file.attrs["ranks"] = size
    file.create_dataset("plain", (size, 200), "f8")[rank] = columns[7]
    for name, options in ("interleaved", {}), ("packed", {"chunks": (50, 50), "compression": "gzip"}):
        dataset = file.create_dataset(name, (300, 200 * size), "f8", **options)
        with dataset.collective:
            dataset[:, rank::size] = columns

with h5py.File("data.h5", "r", driver="mpio", comm=world) as file:
    with file["interleaved"].collective:
        assert (file["interleaved"][:, rank::size] == columns).all()

if rank == 0:
    with h5py.File("data.h5", "r") as file:
        print(file.attrs["ranks"], {name: (dataset[:].sum(), dataset[-1, -1]) for name, dataset in file.items()})
