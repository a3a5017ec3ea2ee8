"""Holdfast's checkpoints and repair, for programs that use mpi4py 4. Errors are raised as MPI.Exception."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import pickle
from typing import Any, NamedTuple, Sequence

from mpi4py import MPI

__all__ = ["Part", "checkpoint", "delete", "icheckpoint", "isave", "load", "query", "read", "rejoin", "repair",
           "restore", "revoke", "save"]

# Searching from mpi4py's own module finds the very library that it uses, under either ABI.
_library = ctypes.CDLL(MPI.__file__)
if not hasattr(_library, "MPIX_Win_checkpoint"):
    raise ImportError("mpi4py is using another MPI; build it with Holdfast's mpicc, or run it by mpiexec --abi")


class Part(NamedTuple):
    """A rank's part of a checkpoint. The version is 0 if there has been none."""

    version: int
    ranks: int
    size: int


class Request(MPI.Request):  # type: ignore[misc]
    """A checkpoint that is under way. Complete it as any request. Its `version` is 0 until then."""

    _version: ctypes.c_int64

    @property
    def version(self) -> int:
        return self._version.value


# The library writes to a request's version when the request completes, even if Python has dropped the object by then.
_pending_versions: list[ctypes.c_int64] = []


def _call(function: str, *arguments: object) -> None:
    if error := getattr(_library, function)(*arguments):
        raise MPI.Exception(error)


def _handle(thing: MPI.Comm | MPI.Win | MPI.File | MPI.Request) -> ctypes.c_uint | ctypes.c_size_t:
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


def _start(function: str, *arguments: object) -> Request:
    version, handle = ctypes.c_int64(), _handle(MPI.REQUEST_NULL)
    _pending_versions[:] = [each for each in _pending_versions if not each.value] + [version]
    _call(function, *arguments, ctypes.byref(version), ctypes.byref(handle))
    request = Request(MPI.Request.fromhandle(handle.value))
    request._version = version
    return request


def _list(buffers: Sequence[Any]) -> tuple[Any, Any]:
    """The addresses and the sizes of contiguous buffers."""
    views = [MPI.buffer.frombuffer(each, readonly=True) for each in buffers]
    return ((ctypes.c_void_p * len(views))(*(view.address for view in views)),
            (ctypes.c_ssize_t * len(views))(*(view.nbytes for view in views)))


def _take_apart(state: object) -> list[Any]:
    """Arrays are saved in place. The pickle comes last, so that a change in its length does not move their pages."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(state, protocol=5, buffer_callback=arrays.append)
    return [*(array.raw() for array in arrays), rest]


def _allocate(size: int) -> bytearray | mmap.mmap:
    """A large bytearray would be zeroed page by page, which takes longer than filling it."""
    if size < 4 << 20:
        return bytearray(size)
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def checkpoint(win: MPI.Win, name: str) -> int:
    """Saves every rank's window memory, and returns the new version. Collective."""
    return _call_on_window("MPIX_Win_checkpoint", win, name)


def icheckpoint(win: MPI.Win, name: str) -> Request:
    """Like checkpoint, but returns as soon as the window's memory may change again."""
    return _start("MPIX_Win_icheckpoint", _handle(win), _name(name))


def save(comm: MPI.Intracomm, name: str, state: dict[str, Any]) -> int:
    """Saves every rank's dict of arrays and plain values, and returns the new version. Collective."""
    buffers, version = _take_apart(state), ctypes.c_int64()
    _call("MPIX_Comm_checkpoint", _handle(comm), _name(name), len(buffers), *_list(buffers), ctypes.byref(version))
    return version.value


def isave(comm: MPI.Intracomm, name: str, state: dict[str, Any]) -> Request:
    """Like save, but returns as soon as the state may change again."""
    buffers = _take_apart(state)
    return _start("MPIX_Comm_icheckpoint", _handle(comm), _name(name), len(buffers), *_list(buffers))


def load(comm: MPI.Intracomm, name: str) -> dict[str, Any] | None:
    """Returns this rank's dict from the newest complete version, or None if there has been none. Collective."""
    count, version = ctypes.c_int(), ctypes.c_int64()

    def ask(addresses: object, sizes: object) -> None:
        _call("MPIX_Comm_restore", _handle(comm), _name(name), ctypes.byref(count), addresses, sizes,
              ctypes.byref(version))

    ask(None, None)
    if not version.value:
        return None
    sizes = (ctypes.c_ssize_t * count.value)()
    ask(None, sizes)
    buffers = [_allocate(size) for size in sizes]
    ask(*_list(buffers))
    if not buffers or buffers[-1][:2] != pickle.PROTO + b"\5":
        raise ValueError(f"the checkpoint {name!r} was not made by holdfast.save")
    state: dict[str, Any] = pickle.loads(buffers[-1], buffers=buffers[:-1])
    return state


def delete(name: str) -> None:
    """Frees a checkpoint's name and all its versions, in memory and on disk. One process calls it, or several do."""
    _call("MPIX_Checkpoint_delete", _name(name))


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
