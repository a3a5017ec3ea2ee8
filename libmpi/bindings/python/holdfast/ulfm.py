"""ULFM and repair. An mpi4py that was built for another MPI lacks these calls, or only imitates them."""

from __future__ import annotations

import ctypes

from mpi4py import MPI

from .library import HAS_OPEN_MPI_ABI, call, handle, into, start

ERR_PROC_FAILED, ERR_PROC_FAILED_PENDING, ERR_REVOKED = (75, 76, 77) if HAS_OPEN_MPI_ABI else (101, 102, 103)


class Agreement(MPI.Request):  # type: ignore[misc]
    """An agreement that is under way. Complete it as any request, and then read its `flag`."""

    _flag: ctypes.c_int

    @property
    def flag(self) -> int:
        return self._flag.value


def _like(comm: MPI.Comm) -> MPI.Comm:
    return MPI.Intercomm() if comm.Is_inter() else MPI.Intracomm()


def revoke(thing: MPI.Comm | MPI.Win | MPI.File) -> None:
    """Ends every pending and later operation on a communicator, window or file, at every member."""
    kind = "Comm" if isinstance(thing, MPI.Comm) else "Win" if isinstance(thing, MPI.Win) else "File"
    call(f"MPIX_{kind}_revoke", handle(thing))


def is_revoked(comm: MPI.Comm) -> bool:
    flag = ctypes.c_int()
    call("MPIX_Comm_is_revoked", handle(comm), ctypes.byref(flag))
    return bool(flag)


def get_failed(comm: MPI.Comm) -> MPI.Group:
    """Returns the members that this process knows to have failed."""
    group = MPI.Group()
    call("MPIX_Comm_get_failed", handle(comm), into(group))
    return group


def ack_failed(comm: MPI.Comm, count: int | None = None) -> int:
    """Acknowledges the first `count` failures, or all, and returns how many are acknowledged."""
    total = ctypes.c_int()
    call("MPIX_Comm_ack_failed", handle(comm), 2**31 - 1 if count is None else count, ctypes.byref(total))
    return total.value


def agree(comm: MPI.Comm, flag: int) -> int:
    """Returns the bitwise AND of the survivors' flags. Collective."""
    agreed = ctypes.c_int(flag)
    call("MPIX_Comm_agree", handle(comm), ctypes.byref(agreed))
    return agreed.value


def iagree(comm: MPI.Comm, flag: int) -> Agreement:
    request = Agreement()
    request._flag = ctypes.c_int(flag)
    start(request, request._flag, "MPIX_Comm_iagree", handle(comm), ctypes.byref(request._flag))
    return request


def shrink(comm: MPI.Comm) -> MPI.Comm:
    """Returns a communicator of the survivors. Collective."""
    made = _like(comm)
    call("MPIX_Comm_shrink", handle(comm), into(made))
    return made


def ishrink(comm: MPI.Comm) -> tuple[MPI.Comm, MPI.Request]:
    made, request = _like(comm), MPI.Request()
    start(request, made, "MPIX_Comm_ishrink", handle(comm), into(made))
    return made, request


def repair(comm: MPI.Intracomm) -> MPI.Intracomm:
    """Returns a communicator of the same size, with each dead process replaced. Called as shrink is."""
    made = MPI.Intracomm()
    call("MPIX_Comm_repair", handle(comm), into(made))
    return made


def rejoin() -> MPI.Intracomm | None:
    """Returns the repaired communicator in a replacement, and None in an original process."""
    made = MPI.Intracomm()
    call("MPIX_Comm_rejoin", into(made))
    return made or None
