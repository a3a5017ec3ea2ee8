"""Checkpoints of windows, and of dicts of arrays."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import pickle
from typing import Any, NamedTuple, Sequence

from mpi4py import MPI

from .library import call, handle, start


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


def _name(name: str) -> bytes:
    if "\0" in name:
        raise ValueError("a checkpoint's name cannot have a null character")
    return name.encode()


def _call_on_window(function: str, win: MPI.Win, name: str) -> int:
    version = ctypes.c_int64()
    call(function, handle(win), _name(name), ctypes.byref(version))
    return version.value


def _start(function: str, *arguments: object) -> Request:
    request = Request()
    request._version = ctypes.c_int64()
    start(request, request._version, function, *arguments, ctypes.byref(request._version))
    return request


def _list(buffers: Sequence[Any]) -> tuple[Any, Any]:
    """The addresses and the sizes of contiguous buffers."""
    views = [MPI.memory.frombuffer(each, readonly=True) for each in buffers]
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
    return _start("MPIX_Win_icheckpoint", handle(win), _name(name))


def save(comm: MPI.Intracomm, name: str, state: dict[str, Any]) -> int:
    """Saves every rank's dict of arrays and plain values, and returns the new version. Collective."""
    buffers, version = _take_apart(state), ctypes.c_int64()
    call("MPIX_Comm_checkpoint", handle(comm), _name(name), len(buffers), *_list(buffers), ctypes.byref(version))
    return version.value


def isave(comm: MPI.Intracomm, name: str, state: dict[str, Any]) -> Request:
    """Like save, but returns as soon as the state may change again."""
    buffers = _take_apart(state)
    return _start("MPIX_Comm_icheckpoint", handle(comm), _name(name), len(buffers), *_list(buffers))


def load(comm: MPI.Intracomm, name: str) -> dict[str, Any] | None:
    """Returns this rank's dict from the newest complete version, or None if there has been none. Collective."""
    count, version = ctypes.c_int(), ctypes.c_int64()

    def ask(addresses: object, sizes: object) -> None:
        call("MPIX_Comm_restore", handle(comm), _name(name), ctypes.byref(count), addresses, sizes,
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
    call("MPIX_Checkpoint_delete", _name(name))


def restore(win: MPI.Win, name: str) -> int:
    """Fills the window from the newest complete version, and returns that, or 0 if there has been none. Collective."""
    return _call_on_window("MPIX_Win_restore", win, name)


def query(name: str, rank: int) -> Part:
    """Describes any rank's part of the newest complete version."""
    version, ranks, size = ctypes.c_int64(), ctypes.c_int(), ctypes.c_ssize_t()
    call("MPIX_Checkpoint_query", _name(name), rank, ctypes.byref(version), ctypes.byref(ranks), ctypes.byref(size))
    return Part(version.value, ranks.value, size.value)


def read(name: str, version: int, rank: int, buffer: Any, offset: int = 0) -> None:
    """Fills a writable, contiguous buffer from any rank's part, starting `offset` bytes in."""
    size = memoryview(buffer).nbytes
    call("MPIX_Checkpoint_read", _name(name), ctypes.c_int64(version), rank, ctypes.c_ssize_t(offset),
         ctypes.c_ssize_t(size), (ctypes.c_char * size).from_buffer(buffer))
