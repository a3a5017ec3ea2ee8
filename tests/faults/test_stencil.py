"""A stencil on six hosts meets random faults, and must end with the bits of a run that met none. Lost hosts come back.

STENCIL_FAULTS sets their number, and SEED the plan. A fault is aimed at a phase by a trap (see stencil.c), which holds
its victim at that instruction until the fault strikes. To aim at a restore or a repair takes another fault first.
"""

import collections
import ctypes
import json
import mmap
import os
import random
import signal
import subprocess
import time

import pytest

from support import agent, hosts, jobs
from support.holdfast import HOLDFAST
from support.workload import NODE_TIMEOUT_S

STENCIL = jobs.program("faults/stencil")
FAULTS = int(os.environ.get("STENCIL_FAULTS", 2))
HOSTS = RANKS = 6
PHASES = {"compute": 1, "checkpoint": 2, "restore": 3, "repair": 4}
KINDS = ["rank kill", "node kill", "power-off", "freeze"]


class Panel(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int)
                for name in "trap with_daemon delay_us victim victim_phase victim_host version wrong".split()]


def open_panel(folder):
    with open(folder / "panel", "w+b") as file:
        file.truncate(ctypes.sizeof(Panel))
        return Panel.from_buffer(mmap.mmap(file.fileno(), 0))


def result_in(folder):
    results = [path.read_text() for path in folder.glob("result.*")]
    assert len(results) == RANKS and len(set(results)) == 1, results
    return results[0].split()


class Ordeal(jobs.Job):
    def __init__(self, network, folder, recovery):
        self.network, self.folder, self.panel = network, folder, open_panel(folder)
        self.random = random.Random(f"{os.environ.get('SEED', 1)} {recovery}")
        self.struck, self.to_undo = [], []
        # Three copies, since two hosts may be lost together.
        super().__init__(network.mpiexec(
            jobs.MPIEXEC, "-n", RANKS, "--on-failure", "restart" if recovery == "restart" else "continue",
            "--max-restarts", 10 * FAULTS + 10, "--checkpoint-copies", 3, "--node-timeout", NODE_TIMEOUT_S,
            "--retry-hosts", 0.1, STENCIL, recovery, 0), cwd=folder)

    def log(self):
        return "".join(path.read_text() for path in self.folder.glob("holdfast-*.log"))

    def __repr__(self):
        return f"after {len(self.struck)} faults, of which the last were {self.struck[-4:]}: " \
               f"{super().__repr__()}\n{self.log()[-4000:]}"

    def wait_for(self, condition, what, pause_s=0.002):
        deadline = time.monotonic() + 60
        while not condition():
            assert not self.panel.wrong and time.monotonic() < deadline, f"waited for {what} {self}"
            time.sleep(pause_s)

    def all_are_members(self):
        command = self.network.command(self.random.choice(self.network.hosts), HOLDFAST, "nodes", "--json",
                                       "--private")
        listing = subprocess.run(command, capture_output=True, timeout=60)
        return not listing.returncode and [node["state"] for node in json.loads(listing.stdout)] == ["up"] * HOSTS

    def wait_for_version(self):
        """Two, as the first may have been committed before the fault."""
        version = self.panel.version
        self.wait_for(lambda: self.panel.version >= version + 2, "a new version")

    def set_trap(self, phase, kind):
        self.panel.victim = 0
        self.panel.with_daemon = kind != "rank kill"
        self.panel.delay_us = int(10 ** self.random.uniform(1, 4))
        self.panel.trap = PHASES[phase]

    def trapped(self):
        self.wait_for(lambda: self.panel.victim, "a rank to be trapped")
        pid = self.panel.victim
        self.wait_for(lambda: hosts.is_stopped(pid) or not os.path.exists(f"/proc/{pid}"), "the victim to stop")
        return pid, list(PHASES)[self.panel.victim_phase - 1], self.panel.victim_host

    def strike(self, kind, pid, phase, host):
        self.struck.append((kind, phase, host))
        if kind == "rank kill":
            agent.send_signal([pid], signal.SIGKILL)
        elif kind == "node kill":
            self.network.kill(host)
        elif kind == "power-off":
            self.network.power_off(host)
            self.to_undo.append(lambda: self.network.power_on(host))
        else:
            self.network.freeze(host)
            frozen = self.network.processes(host)  # with those that the trap stopped
            self.to_undo.append(lambda: agent.send_signal(frozen[::-1], signal.SIGCONT))

    def meet_faults(self, phase, kind):
        second = phase in ("restore", "repair")
        first_kind = self.random.choice(KINDS) if second else kind
        self.set_trap(self.random.choice(["compute", "checkpoint"]) if second else phase, first_kind)
        victim = self.trapped()
        if second:
            self.set_trap(phase, kind)
        self.strike(first_kind, *victim)
        if second:
            self.strike(kind, *self.trapped())
        # A host may be back before anyone has missed it, just as it is evicted, or long after.
        if self.to_undo and self.random.random() < 0.5:
            time.sleep(self.random.uniform(0, 1.5) * NODE_TIMEOUT_S)
        else:
            self.wait_for_version()
        while self.to_undo:
            self.to_undo.pop()()
        self.wait_for_version()
        self.wait_for(self.all_are_members, "the lost hosts to come back", 0.1)


@pytest.mark.parametrize("recovery", ["restart", "repair"])
def test_stencil(recovery, tmp_path):
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    phases = [phase for phase in PHASES if phase != "repair" or recovery == "repair"]
    with hosts.Network(HOSTS) as network, Ordeal(network, tmp_path, recovery) as job:
        job.wait_for_version()
        while len(job.struck) < FAULTS:
            job.meet_faults(job.random.choice(phases), job.random.choice(KINDS))
        (tmp_path / "stop").touch()
        job.wait_for(lambda: not network.processes(), "every process to end", 0.1)
        assert job.status == 0 or job.log().endswith("the job ended with exit status 0\n"), job
        assert "Sanitizer" not in job.stderr and "runtime error" not in job.stderr and not job.panel.wrong, job
        assert "signal 11" not in job.stderr + job.log() and "signal 6" not in job.stderr + job.log(), job
    steps, bits = result_in(tmp_path)
    calm = tmp_path / "calm"
    calm.mkdir()
    open_panel(calm)
    assert jobs.mpiexec("-n", RANKS, "--virtual-nodes", 1, STENCIL, recovery, steps, cwd=calm).status == 0
    assert result_in(calm) == [steps, bits]
    by_kind, by_phase = (dict(collections.Counter(fault[i] for fault in job.struck)) for i in range(2))
    print(f"{recovery}: equal bits after {steps} steps and {len(job.struck)} faults: {by_kind}, {by_phase}")
    assert FAULTS < 100 or (set(by_kind), set(by_phase)) == (set(KINDS), set(phases))
