"""Run by four ranks, of which the last dies: ULFM as mpi4py offers it, and the rest of the holdfast module."""

import os
import pickle
import signal

import holdfast
from mpi4py import MPI


def class_raised(call, *arguments):
    try:
        call(*arguments)
    except MPI.Exception as problem:
        return problem.Get_error_class()
    return MPI.SUCCESS


world = MPI.COMM_WORLD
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
for begin in (world.Idup, world.Ishrink):
    copy, request = begin()
    request.Wait()
    assert copy.allreduce(1) == 4
    copy.Free()
assert world.Agree(0b110 if world.rank else 0b011) == 0b010
if world.rank == 3:
    os.kill(os.getpid(), signal.SIGKILL)

assert class_raised(world.recv, None, 3) == MPI.ERR_PROC_FAILED
assert class_raised(world.Agree, 1) == MPI.ERR_PROC_FAILED
assert world.Get_failed().Translate_ranks(None, world.group) == [3] and world.Ack_failed() == 1
assert world.Agree(1) == 1
if world.rank == 0:
    world.Revoke()
assert class_raised(world.recv, None, 0) == MPI.ERR_REVOKED and world.Is_revoked()
shrunk = world.Shrink()
assert shrunk.allgather(world.rank) == [0, 1, 2]

tail = bytearray(2)
assert holdfast.query("state", 3) == (1, 4, 8)
holdfast.read("state", 1, 3, tail, offset=6)
assert tail == bytes([3, 9])
print("finished")
