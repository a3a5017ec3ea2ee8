"""The processes that run a pool's tasks: their own loop, and the pool's side of them."""

from __future__ import annotations

import contextlib
import multiprocessing.spawn
import pickle
import sys
import threading
import traceback
from array import array
from pathlib import Path
from typing import Any, NoReturn

from mpi4py import MPI

from .ulfm import ERR_PROC_FAILED

TAG = 32767
# mpi4py 3 takes only counts that fit in an int.
PIECE_BYTES = 1 << 30
STOP = b""

_self_lock = threading.Lock()
_pool_that_spawned: Peer | None = None


class Lost(Exception):
    """The process at the other end has died."""


class Peer:
    """The other end of the line between a pool and one worker."""

    def __init__(self, comm: MPI.Comm, rank: int) -> None:
        self.comm, self.rank = comm, rank

    def _transfer(self, operation: Any, *arguments: object) -> None:
        try:
            operation(*arguments, self.rank, TAG)
        except MPI.Exception as problem:
            raise Lost(str(problem)) if problem.Get_error_class() == ERR_PROC_FAILED else problem from None

    def _in_pieces(self, operation: Any, data: bytes | bytearray) -> None:
        for at in range(0, len(data), PIECE_BYTES):
            self._transfer(operation, [memoryview(data)[at:at + PIECE_BYTES], MPI.BYTE])

    def send(self, data: bytes) -> None:
        self._transfer(self.comm.Send, [array("q", [len(data)]), MPI.BYTE])
        self._in_pieces(self.comm.Send, data)

    def receive(self) -> bytearray:
        size = array("q", [0])
        self._transfer(self.comm.Recv, [size, MPI.BYTE])
        data = bytearray(size[0])
        self._in_pieces(self.comm.Recv, data)
        return data

    def is_known_dead(self) -> bool:
        try:
            self._transfer(self.comm.Iprobe)
        except Lost:
            return True
        return False

    def close(self) -> None:
        """Disconnecting lets a spawned worker end before its pool's process does."""
        if self.comm.Is_inter():
            with contextlib.suppress(MPI.Exception):
                self.comm.Disconnect()
            if self.comm:
                self.comm.Free()

    def dismiss(self) -> None:
        with contextlib.suppress(Lost):
            self.send(STOP)
        self.close()


def spawn() -> Peer:
    """Starts a worker, which imports the main module as one of multiprocessing's does. Raises Lost if it dies first."""
    preparation = multiprocessing.spawn.get_preparation_data("worker")
    del preparation["authkey"]
    # Each thread spawns on a communicator of its own, so that the workers start side by side.
    with _self_lock:
        own = MPI.COMM_SELF.Dup()
    code = "import sys; sys.path.insert(0, sys.argv[1]); from holdfast.worker import main; main()"
    try:
        worker = Peer(own.Spawn(sys.executable, ["-c", code, str(Path(__file__).parents[1])], 1), 0)
    except MPI.Exception as problem:
        raise Lost(str(problem)) if problem.Get_error_class() == ERR_PROC_FAILED else problem from None
    finally:
        own.Free()
    # If it is dead already, its first task shows that.
    with contextlib.suppress(Lost):
        worker.send(pickle.dumps(preparation))
    return worker


def outcome_of(task: bytearray) -> bytes:
    """A pickled pair: the result and None, or the exception and its traceback."""
    try:
        function, arguments, keywords = pickle.loads(task)
        return pickle.dumps((function(*arguments, **keywords), None), pickle.HIGHEST_PROTOCOL)
    except BaseException as problem:
        trace = traceback.format_exc()
        try:
            return pickle.dumps((problem, trace))
        except Exception:
            return pickle.dumps((RuntimeError(f"a task raised {problem!r}, which cannot be pickled"), trace))


def serve(pool: Peer) -> NoReturn:
    with contextlib.suppress(Lost):
        while (task := pool.receive()) != STOP:
            outcome = outcome_of(task)
            sys.stdout.flush()
            pool.send(outcome)
    pool.close()
    sys.exit()


def serve_if_worker() -> None:
    """Returns only in the process that submits the tasks."""
    if _pool_that_spawned:
        # The main module has no guard, so importing it has run as far as its pool.
        sys.modules["__main__"] = sys.modules["__mp_main__"]
        serve(_pool_that_spawned)
    if MPI.COMM_WORLD.rank:
        serve(Peer(MPI.COMM_WORLD, 0))


def main() -> None:
    global _pool_that_spawned
    pool = _pool_that_spawned = Peer(MPI.Comm.Get_parent(), 0)
    with contextlib.suppress(Lost):
        multiprocessing.spawn.prepare(pickle.loads(pool.receive()))
        serve(pool)
