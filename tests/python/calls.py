"""Run by four ranks, of which the last dies: the holdfast module. With an argument, ULFM is mpi4py's own."""

import os
import pickle
import signal
import sys

import holdfast
from mpi4py import MPI


class Methods:
    def __getattr__(self, name):
        return getattr(MPI, name) if name.isupper() else getattr(MPI.Comm, name.capitalize())


def class_raised(call, *arguments):
    try:
        call(*arguments)
    except MPI.Exception as problem:
        return problem.Get_error_class()
    return MPI.SUCCESS


world, ulfm = MPI.COMM_WORLD, Methods() if sys.argv[1:] else holdfast
assert holdfast.rejoin() is None and holdfast.query("state", 0).version == 0
state = bytearray([world.rank] * 7 + [9])
win = MPI.Win.Create(state, comm=world)
assert holdfast.restore(win, "state") == 0 and holdfast.checkpoint(win, "state") == 1
assert class_raised(holdfast.checkpoint, win, "") == MPI.ERR_ARG
request = holdfast.icheckpoint(win, "other")
request.Wait()
assert request.version == 1
holdfast.delete("other")
assert holdfast.load(world, "other") is None
win.Free()
for size in (0, 3, 50000, 5 << 20):
    saved = {"step": size, "bytes": pickle.PickleBuffer(bytearray([world.rank]) * size), "list": [0.5] * world.rank}
    holdfast.save(world, "dict", saved) if size else holdfast.isave(world, "dict", saved).Wait()
    loaded = holdfast.load(world, "dict")
    assert {**loaded, "bytes": bytes(loaded["bytes"])} == {**saved, "bytes": bytearray([world.rank]) * size}
for begin in (MPI.Comm.Idup, ulfm.ishrink):
    copy, request = begin(world)
    request.Wait()
    assert copy.allreduce(1) == 4
    copy.Free()
assert ulfm.agree(world, 0b110 if world.rank else 0b011) == 0b010
agreement = holdfast.iagree(world, 0b101 if world.rank else 0b110)
agreement.Wait()
assert agreement.flag == 0b100
if world.rank == 3:
    os.kill(os.getpid(), signal.SIGKILL)

assert class_raised(world.recv, None, 3) == ulfm.ERR_PROC_FAILED
assert class_raised(ulfm.agree, world, 1) == ulfm.ERR_PROC_FAILED
assert MPI.Group.Translate_ranks(ulfm.get_failed(world), [0], world.group) == [3] and ulfm.ack_failed(world) == 1
assert ulfm.agree(world, 1) == 1
if world.rank == 0:
    ulfm.revoke(world)
assert class_raised(world.recv, None, 0) == ulfm.ERR_REVOKED and ulfm.is_revoked(world)
shrunk = ulfm.shrink(world)
assert shrunk.allgather(world.rank) == [0, 1, 2]

tail = bytearray(2)
assert holdfast.query("state", 3) == (1, 4, 8)
holdfast.read("state", 1, 3, tail, offset=6)
assert tail == bytes([3, 9])
print("finished")
