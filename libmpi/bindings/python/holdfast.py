"""Holdfast's checkpoints and repair, for programs that use mpi4py 4. Errors are raised as MPI.Exception."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from mpi4py import MPI

__all__ = ["Part", "checkpoint", "query", "read", "rejoin", "repair", "restore", "revoke"]

# Searching from mpi4py's own module finds the very library that it uses, under either ABI.
_library = ctypes.CDLL(MPI.__file__)
if not hasattr(_library, "MPIX_Win_checkpoint"):
    raise ImportError("mpi4py is using another MPI; build it with Holdfast's mpicc, or run it by mpiexec --abi")


class Part(NamedTuple):
    """A rank's part of a checkpoint. The version is 0 if there has been none."""

    version: int
    ranks: int
    size: int


def _call(function: str, *arguments: object) -> None:
    if error := getattr(_library, function)(*arguments):
        raise MPI.Exception(error)


def _handle(thing: MPI.Comm | MPI.Win | MPI.File) -> ctypes.c_uint | ctypes.c_size_t:
    """Most of MPICH's handles are integers, and the standard ABI's are pointers."""
    narrow = MPI._sizeof(thing) == ctypes.sizeof(ctypes.c_uint)
    return ctypes.c_uint(thing.handle) if narrow else ctypes.c_size_t(thing.handle)


def _name(name: str) -> bytes:
    if "\0" in name:
        raise ValueError("a checkpoint's name cannot have a null character")
    return name.encode()


def _call_on_window(function: str, win: MPI.Win, name: str) -> int:
    version = ctypes.c_int64()
    _call(function, _handle(win), _name(name), ctypes.byref(version))
    return version.value


def _call_for_comm(function: str, *arguments: object) -> MPI.Intracomm:
    handle = _handle(MPI.COMM_NULL)
    _call(function, *arguments, ctypes.byref(handle))
    return MPI.Intracomm(MPI.Comm.fromhandle(handle.value))


def checkpoint(win: MPI.Win, name: str) -> int:
    """Saves every rank's window memory, and returns the new version. Collective."""
    return _call_on_window("MPIX_Win_checkpoint", win, name)


def restore(win: MPI.Win, name: str) -> int:
    """Fills the window from the newest complete version, and returns that, or 0 if there has been none. Collective."""
    return _call_on_window("MPIX_Win_restore", win, name)


def query(name: str, rank: int) -> Part:
    """Describes any rank's part of the newest complete version."""
    version, ranks, size = ctypes.c_int64(), ctypes.c_int(), ctypes.c_ssize_t()
    _call("MPIX_Checkpoint_query", _name(name), rank, ctypes.byref(version), ctypes.byref(ranks), ctypes.byref(size))
    return Part(version.value, ranks.value, size.value)


def read(name: str, version: int, rank: int, buffer: Any, offset: int = 0) -> None:
    """Fills a writable, contiguous buffer from any rank's part, starting `offset` bytes in."""
    size = memoryview(buffer).nbytes
    _call("MPIX_Checkpoint_read", _name(name), ctypes.c_int64(version), rank, ctypes.c_ssize_t(offset),
          ctypes.c_ssize_t(size), (ctypes.c_char * size).from_buffer(buffer))


def repair(comm: MPI.Intracomm) -> MPI.Intracomm:
    """Returns a communicator of the same size, with each dead process replaced. Called as Shrink is."""
    return _call_for_comm("MPIX_Comm_repair", _handle(comm))


def rejoin() -> MPI.Intracomm | None:
    """Returns the repaired communicator in a replacement, and None in an original process."""
    return _call_for_comm("MPIX_Comm_rejoin") or None


def revoke(thing: MPI.Comm | MPI.Win | MPI.File) -> None:
    """Ends every pending and later operation on a communicator, window or file, at every member."""
    kind = "Comm" if isinstance(thing, MPI.Comm) else "Win" if isinstance(thing, MPI.Win) else "File"
    _call(f"MPIX_{kind}_revoke", _handle(thing))
