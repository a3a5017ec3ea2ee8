"""Runs tests/faults/workload.c, and checks what it reports."""

import os
import re
import signal
import time

import pytest

from support import jobs

PROGRAM = jobs.program("faults/workload")
RANKS_PER_HOST = 2
# Short, but long enough that a loaded machine evicts no one by mistake.
NODE_TIMEOUT_S = float(os.environ.get("NODE_TIMEOUT", 1))


def repeated(variable, default):
    """Runs a test `default` times, or as often as the environment variable says."""
    return pytest.mark.parametrize("run", range(int(os.environ.get(variable, default))))


def finishers(text):
    """The ranks that reported, having checked that all have the one right answer and one view of who is left."""
    reports = re.findall(r"^rank (\d+) answer (\d+) rounds (\d+) members (\w+)$", text, re.MULTILINE)
    assert len({report[1:] for report in reports}) == 1, text
    _, answer, rounds, members = reports[0]
    assert int(answer) == sum(range(int(rounds) + 1)) * sum(range(257)), text
    ranks = sorted(int(report[0]) for report in reports)
    assert all(int(members, 16) >> rank & 1 for rank in ranks), text
    return ranks


def ranks_on(*hosts):
    return [host * RANKS_PER_HOST + seat for host in hosts for seat in range(RANKS_PER_HOST)]


class HostJob(jobs.Job):
    """The workload on every test host, running until it is told to finish."""

    def __init__(self, network, folder, *options):
        self.network, self.folder = network, folder
        self.size = len(network.hosts) * RANKS_PER_HOST
        command = network.mpiexec(jobs.MPIEXEC, "-n", self.size, "--on-failure", "continue", "--node-timeout",
                                  NODE_TIMEOUT_S, "--retry-hosts", "never", *options, PROGRAM, "until=stop",
                                  "results=.", "pause=20000")
        super().__init__(command, cwd=folder)

    def __enter__(self):
        self.wait_for_size(self.size)
        self.pids = {int(rank): int(pid) for rank, pid in re.findall(r"rank (\d+) pid (\d+)", self.stdout)}
        # So that repeated runs meet the fault at different points of a round and of a heartbeat.
        time.sleep(int.from_bytes(os.urandom(1), "big") / 256 * NODE_TIMEOUT_S / 4)
        return self

    def wait_for_size(self, size):
        self.wait_for_output(f"runs among {size}\n", size)

    def tell_to_finish(self):
        (self.folder / "stop").touch()

    def results(self):
        return "".join(path.read_text() for path in self.folder.glob("result.*"))

    def logs(self):
        return list(self.folder.glob("holdfast-*.log"))

    def log(self):
        return "".join(path.read_text() for path in self.logs())

    def wait_until_empty(self, *hosts, limit_s=30):
        jobs.wait_until(lambda: not self.network.processes(*hosts), f"hosts {hosts} to be empty: {self}", limit_s)

    def conclude(self):
        """Lets the job finish, checks that nothing is left, and returns the ranks that finished, on whichever side."""
        self.tell_to_finish()
        self.wait().wait_until_empty()
        assert "Sanitizer" not in self.stderr and "runtime error" not in self.stderr, self
        assert self.results(), self
        strays = {*self.folder.iterdir()} - {*self.folder.glob("result.*"), *self.logs(), self.folder / "stop"}
        assert not strays
        return finishers(self.results())

    def conclude_attached(self):
        """As conclude, for a job whose launcher is on the side that goes on."""
        ranks = self.conclude()
        assert self.status == 0 and finishers(self.stdout) == ranks and not self.logs(), self
        return ranks

    def conclude_in_log(self):
        """As conclude, for a job that went on without its launcher."""
        ranks = self.conclude()
        (path,), log = self.logs(), self.log()
        # A launcher that lived may have got the status from a daemon that had yet to leave.
        assert self.status == -signal.SIGKILL or path.name in self.stderr, self
        assert finishers(log) == ranks and log.endswith("the job ended with exit status 0\n"), log
        return ranks
