"""Runs one contestant once in one setting, on fresh test hosts."""

import contextlib
import os
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench import standing
from bench.contestants import PROCESSORS, Contestant
from bench.rows import Method, Row, Setting
from bench.samples import Sample
from support import hosts


@dataclass
class Outcome:
    samples: dict[str, Sample] = field(default_factory=dict)  # by row name
    trouble: str = ""


class Job:
    def __init__(self, network: hosts.Network, command: list[str], folder: str, limit_s: float) -> None:
        self.network, self.limit_s = network, limit_s
        self.output = Path(folder) / "output"
        with self.output.open("w") as file:
            self.started = time.monotonic()
            self.process = subprocess.Popen(network.command(0, *command), stdin=subprocess.DEVNULL, stdout=file,
                                            stderr=file, cwd=folder, env={**os.environ, "TMPDIR": folder})

    @property
    def text(self) -> str:
        return self.output.read_text(errors="replace")

    def wait_until_ready(self) -> None:
        deadline = self.started + self.limit_s
        while "ready" not in self.text and self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)

    def wait(self) -> float:
        """Returns how long it ran. Popen.wait with a limit polls, which is too coarse for that."""
        if self.process.returncode is None:
            descriptor = os.pidfd_open(self.process.pid)
            select.select([descriptor], [], [], self.limit_s)
            os.close(descriptor)
        seconds = time.monotonic() - self.started
        self.process.kill()
        self.process.wait()
        return seconds

    def figures(self, label: str) -> list[float]:
        return [float(figure) for figure in re.findall(rf"^{re.escape(label)} ([\d.]+)$", self.text, re.MULTILINE)]

    def samples(self, label: str) -> list[Sample]:
        found = re.findall(rf"^{re.escape(label)} ([\d.]+) ([\d.]+)$", self.text, re.MULTILINE)
        return [Sample(float(figure), float(distance)) for figure, distance in found]


@contextlib.contextmanager
def launch(contestant: Contestant, setting: Setting, command: list[str]) -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder, hosts.Network(setting.hosts) as network:
        if setting.link_mbits:
            network.limit_links(setting.link_mbits)
        yield Job(network, contestant.launcher(setting, network.names) + command, folder, setting.limit_s)


def time_recovery(job: Job, setting: Setting) -> list[float]:
    struck: list[float] = []
    if setting.method in (Method.KILL_HOST, Method.POWER_OFF):
        job.wait_until_ready()
        fault = job.network.kill if setting.method == Method.KILL_HOST else job.network.power_off
        struck.append(fault(setting.hosts - 1))
    job.wait()
    struck += job.figures("struck")
    repaired = job.figures("repaired")
    expected = setting.ranks if setting.method in (Method.REPAIR, Method.RESTART) else setting.ranks - 1
    return [(max(repaired) - struck[0]) * 1e6] if struck and len(repaired) == expected else []


def run(contestant: Contestant, programs: Path, setting: Setting, rows: list[Row]) -> Outcome:
    if setting.method in (Method.LIST_NODES, Method.STANDING_JOB):
        words = ["holdfast", "nodes"] if setting.method == Method.LIST_NODES else [
            "mpiexec", "--oversubscribe", "-n", str(setting.ranks), str(programs.resolve() / "empty")]
        try:
            microseconds = standing.time_command(contestant.prefix / "bin", setting.hosts, *words)
            return Outcome({rows[0].name: Sample(microseconds)})
        except subprocess.SubprocessError as problem:
            return Outcome(trouble=str(problem))
    if setting.method == Method.OPERATIONS:
        command = [str(programs / "measure"), ",".join(map(str, PROCESSORS)), *(row.operation for row in rows)]
    elif setting.method == Method.EMPTY_JOB:
        command = [str(programs / "empty")]
    elif setting.method in (Method.REPAIR, Method.RESTART):
        command = [str(programs / "resume")]
    else:
        command = [str(programs / "recover"), *[str(setting.victim_mib)] * (setting.method == Method.KILL_RANK)]
    with launch(contestant, setting, command) as job:
        if setting.method == Method.OPERATIONS:
            job.wait()
            figures = [job.samples(row.operation) for row in rows]
        elif setting.method == Method.EMPTY_JOB:
            seconds = job.wait()
            figures = [[] if job.process.returncode else [Sample(seconds * 1e6)]]
        else:
            figures = [[*map(Sample, time_recovery(job, setting))]]
        outcome = Outcome({row.name: found[0] for row, found in zip(rows, figures) if found})
        if not all(figures) or job.process.returncode:
            outcome.trouble = f"exit status {job.process.returncode}\n{job.text[-1500:]}"
    return outcome
