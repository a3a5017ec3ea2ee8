"""An executor whose tasks outlive their workers."""

from __future__ import annotations

import atexit
import concurrent.futures
import functools
import pickle
import queue
import threading
from typing import Any, Callable, Iterable

from mpi4py import MPI

from . import worker
from .worker import Lost, Peer


class WorkerLost(concurrent.futures.BrokenExecutor):
    """A task has lost a worker at each of its attempts, or no worker is left and none can be started."""


class RemoteTraceback(Exception):
    """The cause of a task's exception, whose text shows where in the worker that was raised."""


@functools.cache
def spare_ranks() -> queue.SimpleQueue[Peer]:
    """The job's other ranks that no pool is using. They stay until this process ends."""
    ranks = [Peer(MPI.COMM_WORLD, rank) for rank in range(1, MPI.COMM_WORLD.size)]
    spare: queue.SimpleQueue[Peer] = queue.SimpleQueue()
    for rank in ranks:
        spare.put(rank)
        atexit.register(rank.dismiss)
    return spare


def run_on(peer: Peer, task: bytes) -> Any:
    peer.send(task)
    value, trace = pickle.loads(peer.receive())
    if trace is not None:
        raise value from RemoteTraceback(f"\n{trace}")
    return value


class Pool(concurrent.futures.ThreadPoolExecutor):
    """Runs tasks in other processes of the job. A task whose worker dies runs again, `max_attempts` times at most.

    In every rank but 0 the constructor does not return: the rank becomes a worker. Workers that are lacking, or lost,
    are spawned. A thread of this process waits for each task that is running."""

    def __init__(self, max_workers: int | None = None, initializer: Callable[..., object] | None = None,
                 initargs: Iterable[object] = (), *, max_attempts: int = 16) -> None:
        worker.serve_if_worker()
        self._spare = spare_ranks()
        if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
            raise RuntimeError("holdfast.Pool needs MPI.THREAD_MULTIPLE, which is mpi4py's default")
        if max_attempts < 1:
            raise ValueError("max_attempts must be at least 1")
        if max_workers is None:
            max_workers = MPI.COMM_WORLD.size - 1 or max(MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE) - 1, 1)
        super().__init__(max_workers, "holdfast.Pool")
        self._first_task = initializer and pickle.dumps((initializer, tuple(initargs), {}))
        self._max_attempts = max_attempts
        self._change = threading.Condition()
        self._idle: list[Peer] = []
        self._fresh: set[Peer] = set()  # those that have not run the initializer
        self._count = 0  # of the workers that are idle, busy or starting
        atexit.register(self._release_workers)

    def submit(self, function: Callable[..., Any], /, *arguments: Any,
               **keywords: Any) -> concurrent.futures.Future[Any]:
        return super().submit(self._run, (function, arguments, keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait, cancel_futures=cancel_futures)
        if wait:
            self._release_workers()
            atexit.unregister(self._release_workers)

    def _release_workers(self) -> None:
        with self._change:
            idle, self._idle = self._idle, []
        for peer in idle:
            if peer.comm.Is_inter():
                peer.dismiss()
            else:
                self._spare.put(peer)

    def _put_back(self, peer: Peer | None) -> None:
        """None stands for a worker that is gone."""
        with self._change:
            if peer:
                self._idle.append(peer)
            else:
                self._count -= 1
            self._change.notify_all()

    def _add_worker(self) -> Peer:
        try:
            while (peer := self._spare.get_nowait()).is_known_dead():
                pass
        except queue.Empty:
            peer = worker.spawn()
        self._fresh.add(peer)
        return peer

    def _take_worker(self) -> Peer:
        while True:
            with self._change:
                if self._idle:
                    return self._idle.pop()
                self._count += 1
            try:
                return self._add_worker()
            except MPI.Exception as problem:
                # There is no room for another, so wait until one is idle, or all are gone.
                with self._change:
                    self._put_back(None)
                    if not self._count:
                        raise WorkerLost(f"no worker is left, and none can be started: {problem}") from None
                    self._change.wait_for(lambda: self._idle or not self._count)
            except BaseException:
                self._put_back(None)
                raise

    def _attempt(self, task: bytes) -> Any:
        # A worker that died while it was idle costs no task an attempt.
        while (peer := self._take_worker()) not in self._fresh and peer.is_known_dead():
            self._drop(peer)
        is_lost = False
        try:
            if self._first_task and peer in self._fresh:
                run_on(peer, self._first_task)
            self._fresh.discard(peer)
            return run_on(peer, task)
        except Lost:
            is_lost = True
            raise
        finally:
            (self._drop if is_lost else self._put_back)(peer)

    def _drop(self, peer: Peer) -> None:
        self._fresh.discard(peer)
        peer.close()
        self._put_back(None)

    def _run(self, call: object) -> Any:
        task = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        for _ in range(self._max_attempts):
            try:
                return self._attempt(task)
            except Lost as loss:
                cause = loss
        raise WorkerLost(f"the task lost its worker at each of {self._max_attempts} attempts") from cause
