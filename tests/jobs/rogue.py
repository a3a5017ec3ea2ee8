"""A rank that misbehaves towards its daemon, in the way that its argument names."""

import array
import itertools
import mmap
import os
import re
import signal
import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import control, jobs  # noqa: E402

CONTROL_BLOCK_VERSION = int(re.findall(r"HF_CONTROL_BLOCK_VERSION = (\d+)",
                                       (jobs.ROOT / "proto/layout/control_block.h").read_text())[0])
GROUP = [0, 1]
FIRST_MAILBOX_SLEEP, ASLEEP_ON_DOORBELL = 4096 + 128, 2


def jam_doorbells():
    board, *others = descriptors
    for doorbell in (fd for fd in others if "eventfd" in os.readlink(f"/proc/self/fd/{fd}")):
        os.eventfd_write(doorbell, 2**64 - 2)
        os.set_blocking(doorbell, True)
    mmap.mmap(board, 0)[FIRST_MAILBOX_SLEEP] = ASLEEP_ON_DOORBELL
    return [control.frame({9: {1: control.Fixed(4), 2: GROUP}})]


def pass_descriptors():
    for _ in range(8):
        socket.send_fds(client.socket, [control.frame({})], [os.memfd_create("unasked")] * 60)
    print("passed", flush=True)
    return []


WAYS = {
    "doorbells": jam_doorbells,
    "garbage": lambda: [b"\x10\0\0\0" + b"\xff" * 16],
    "oversized": lambda: [b"\xff\xff\xff\x7f"],
    "long reason": lambda: [control.frame({3: {2: "x" * 100000}})],
    "strange group": lambda: [control.frame({10: {3: [7, 1 << 31], 4: {1: 1}}})],
    "half a request": lambda: [b"\x10\0\0\0\x01"],
    "revokes": lambda: (control.frame({9: {1: control.Fixed(4 * n), 2: GROUP}}) for n in itertools.count(1)),
    "large names": lambda: (control.frame({20: {1: control.Fixed(n), 3: [0, 1], 6: {1: str(n), 2: "p" * 100_000}}})
                            for n in itertools.count(1)),
    "descriptors": pass_descriptors,
    "agreements": lambda: (control.frame({10: {1: control.Fixed(4), 2: n, 3: [0, 2], 4: {1: 1}}})
                           for n in itertools.count()),
}

if __name__ == "__main__":
    job, proc, path = os.environ["HOLDFAST_PROCESS"].split(":", 2)
    if proc == "0":
        client = control.Client(path)
        client.send("rank_hello", {1: control.Fixed(int(job, 16)), 3: CONTROL_BLOCK_VERSION})
        descriptors = array.array("i", client.socket.recvmsg(1, 1024, socket.MSG_PEEK)[1][0][2])
        assert 1 in client.receive_fields()
        print("misbehaving", flush=True)
        for piece in WAYS[sys.argv[1]]():
            client.socket.sendall(piece)
    signal.pause()
