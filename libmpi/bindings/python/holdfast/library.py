"""Calls Holdfast's C functions with mpi4py's objects, whichever ABI mpi4py was built for."""

from __future__ import annotations

import ctypes
import threading

from mpi4py import MPI

# Searching from mpi4py's own module finds the very library that it uses.
_library = ctypes.CDLL(MPI.__file__)
if not hasattr(_library, "MPIX_Win_checkpoint"):
    raise ImportError("mpi4py is using another MPI; run the program by Holdfast's mpiexec, or build mpi4py with its "
                      "mpicc")

HAS_OPEN_MPI_ABI = hasattr(_library, "ompi_mpi_comm_world")

# The library writes to an operation's output when its request completes, even if the program has dropped both.
_pending: list[tuple[MPI.Request, object]] = []
_lock = threading.Lock()


def call(function: str, *arguments: object) -> None:
    if error := getattr(_library, function)(*arguments):
        raise MPI.Exception(error)


def handle(thing: object) -> ctypes.c_uint | ctypes.c_void_p:
    """The C handle inside one of mpi4py's objects. Most of MPICH's are integers."""
    narrow = MPI._sizeof(thing) == ctypes.sizeof(ctypes.c_uint)
    address = MPI._addressof(thing)
    return ctypes.c_uint.from_address(address) if narrow else ctypes.c_void_p.from_address(address)


def into(thing: object) -> object:
    """The argument by which a function stores a handle in one of mpi4py's objects."""
    return ctypes.byref(handle(thing))


def start(request: MPI.Request, output: object, function: str, *arguments: object) -> None:
    """Begins a nonblocking operation, and keeps its output alive."""
    call(function, *arguments, into(request))
    with _lock:
        _pending[:] = [each for each in _pending if each[0]] + [(request, output)]
