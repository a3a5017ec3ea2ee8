"""Random programs under random faults, on test hosts that lose packets. `make chaos` runs many."""

import contextlib
import os
import random
import re
import signal
import time

import pytest

from support import hosts, jobs, workload

PROGRAM = jobs.program("faults/chaos/program")
HOSTS = 5
# The launcher's host is spared, since it has the output, and so is a majority.
MOST_LOST_HOSTS = 2


class Storm:
    def __init__(self, network, job, chance):
        self.network, self.job, self.chance = network, job, chance
        self.lost = []

    def pick_host(self):
        return self.chance.choice([host for host in self.network.hosts[1:] if host not in self.lost])

    def kill_rank(self):
        members = {int(pid) for pid in re.findall(r"^pid (\d+)$", self.job.stdout, re.MULTILINE)}
        # One of the first host's ranks always survives.
        victims = sorted(members & {*self.network.processes(*self.network.hosts[1:])})
        with contextlib.suppress(ProcessLookupError, IndexError):
            os.kill(self.chance.choice(victims), signal.SIGKILL)

    def lose_host(self):
        if len(self.lost) < MOST_LOST_HOSTS:
            self.lost.append(self.pick_host())
            self.chance.choice([self.network.kill, self.network.power_off])(self.lost[-1])

    def delay_host(self):
        host = self.pick_host()
        self.network.freeze(host)
        time.sleep(self.chance.uniform(0, workload.NODE_TIMEOUT_S / 5))
        self.network.thaw(host)

    def cut_host_off_briefly(self):
        host = self.pick_host()
        self.network.partition([host], [other for other in self.network.hosts if other != host])
        time.sleep(self.chance.uniform(0, workload.NODE_TIMEOUT_S / 5))
        self.network.heal()

    def rage(self):
        faults = [self.kill_rank] * 4 + [self.lose_host] * 2 + [self.delay_host, self.cut_host_off_briefly]
        for _ in range(self.chance.randint(1, 4)):
            time.sleep(self.chance.choice([0.002, 0.02, 0.2]) * self.chance.random())
            self.chance.choice(faults)()


@workload.repeated("CHAOS_RUNS", 4)
def test_chaos(run, tmp_path):
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    seed = int(os.environ.get("SEED", 0)) + run
    chance = random.Random(seed)
    size, recovery = chance.randint(HOSTS, 2 * HOSTS), ["shrink", "repair"][seed % 2]
    with hosts.Network(HOSTS) as network:
        command = network.mpiexec(jobs.MPIEXEC, "-n", size, "--on-failure", "continue", "--max-restarts", 100,
                                  "--node-timeout", workload.NODE_TIMEOUT_S, PROGRAM, seed, recovery)
        with jobs.Job(command, cwd=tmp_path) as job:
            job.wait_for_output("pid", size)
            network.lose_at_random(chance.choice([0, 0, 1, 3]))
            Storm(network, job, chance).rage()
            time.sleep(chance.uniform(0, 0.1))
            (tmp_path / "stop").touch()
            job.wait()
            jobs.wait_until(lambda: not network.processes(), f"the hosts to be empty: {job}", 30)
    endings = re.findall(r"^ended at turn (\d+) with (\d+)$", job.stdout, re.MULTILINE)
    assert job.status == 0 and len({*endings}) == 1, job
    assert recovery == "shrink" or int(endings[0][1]) == size, job
    assert not re.search("Sanitizer|runtime error|signal (6|11) ", job.stderr), job
