"""Runs faults/checkpoint/driven.c, and gives it orders."""

import os
import re
from pathlib import Path

from support import holdfast, jobs

MIB = 1 << 20


class Driven(jobs.Job):
    def __init__(self, folder, ranks, size, *options, prefix=(), **popen_options):
        self.orders, self.ranks, self.answers, self.starts = folder / "orders", ranks, 0, 0
        super().__init__([*prefix, jobs.MPIEXEC, "-n", ranks, "--on-failure", "restart", *options,
                          jobs.program("faults/checkpoint/driven"), size, self.orders], **popen_options)

    def __enter__(self):
        try:
            self.wait_for_start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def wait_for_start(self):
        """Waits until the ranks have started once more, and returns the version that they restored."""
        self.starts += 1
        self.wait_for_output("ready", self.starts * self.ranks)
        ranks = sorted((int(rank), int(daemon), int(version)) for rank, daemon, version in
                       re.findall(r"^ready (\d+) daemon (\d+) version (\d+)", self.stdout, re.MULTILINE)[-self.ranks:])
        self.daemons = [daemon for _, daemon, _ in ranks]
        (self.restored,) = {version for _, _, version in ranks}
        return self.restored

    def give(self, order):
        self.orders.with_suffix(".new").write_text(order)
        self.orders.with_suffix(".new").rename(self.orders)

    def do(self, *orders):
        """Returns the version that the last order saved or restored."""
        for order in orders:
            self.give(order)
            self.answers += self.ranks
            self.wait_for_output("did ", self.answers)
        return int(re.findall(r"^did \w+, version (\d+)", self.stdout, re.MULTILINE)[-1])

    def end(self):
        self.give("end")
        assert self.wait().status == 0 and "Sanitizer" not in self.stderr and "runtime error" not in self.stderr, self

    def client(self):
        """The holdfast command, for the private daemon of rank 0."""
        for pid in self.processes():
            found = re.search(rb"HOLDFAST_PROCESS=\w+:\d+:([^\0]+)", Path(f"/proc/{pid}/environ").read_bytes())
            if found and f"PPid:\t{self.daemons[0]}\n" in Path(f"/proc/{pid}/status").read_text():
                return holdfast.Client(socket=found[1].decode())
        raise AssertionError(f"no rank 0: {self}")


def bytes_held(daemon, where="memfd:holdfast-checkpoint"):
    """The room that a daemon's checkpoints take in the files whose names have `where`."""
    files = {}
    for fd in Path(f"/proc/{daemon}/fd").iterdir():
        try:
            if str(where) in os.readlink(fd):
                files[fd.stat().st_ino] = fd.stat().st_blocks * 512
        except OSError:
            continue
    return sum(files.values())


def versions_on_disk(folder):
    return sorted(int(path.name.split("-")[0]) for path in folder.glob("state/*-" + "?" * 16))
