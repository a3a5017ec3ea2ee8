"""Random programs under random faults, on test hosts that lose and delay packets. `make chaos` runs many."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time

import pytest

from support import chaos, holdfast, hosts, jobs, workload

HOSTS = 5
# A majority is spared, and a copy of each checkpoint.
MOST_LOST_HOSTS = 2
NODE_TIMEOUT_S = 3 * workload.NODE_TIMEOUT_S
BRIEF_S = NODE_TIMEOUT_S / 15
LIMIT_S = 90


@pytest.fixture(scope="module")
def cluster():
    """Making the hosts costs as much as a run, so runs share them."""
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    with hosts.Network(HOSTS) as network:
        yield network


@contextlib.contextmanager
def explaining_hangs(network):
    try:
        yield
    except AssertionError:
        for host in network.hosts:
            subprocess.run(network.command(host, holdfast.HOLDFAST, "why", "--private"), timeout=LIMIT_S)
            subprocess.run(network.command(host, "ss", "-tnpo"), timeout=LIMIT_S)
        raise


class Storm:
    def __init__(self, network, job, chance, folder):
        self.network, self.job, self.chance, self.folder = network, job, chance, folder
        self.spared = chance.choice(network.hosts)  # with its ranks, so that some always survive
        self.lost, self.kills, self.resets = [], 0, 0

    def pick_host(self, *but):
        host = self.chance.choice(sorted({*self.network.hosts} - {self.spared, *self.lost, *but}))
        print("on host", host)
        return host

    def ranks_on(self, host):
        found = []
        for pid in self.network.processes(host):
            with contextlib.suppress(OSError):
                found += [pid] if os.path.samefile(f"/proc/{pid}/exe", chaos.PROGRAM) else []
        return found

    def rest(self, seconds):
        (self.folder / "rest").touch()
        time.sleep(seconds)
        (self.folder / "rest").unlink()

    def let_turns_pass(self, count):
        """So that a run does as much on a slow machine as on a fast one."""
        progress = self.folder / "progress"
        goal = progress.stat().st_size + count
        jobs.wait_until(lambda: progress.stat().st_size >= goal, f"{count} turns: {self.job}", LIMIT_S)

    def kill_rank(self):
        with contextlib.suppress(ProcessLookupError, IndexError):
            os.kill(self.chance.choice(self.ranks_on(self.pick_host())), signal.SIGKILL)
            self.kills += 1

    def reset_connection(self):
        host = self.pick_host()
        peer = self.pick_host(host)
        with contextlib.suppress(IndexError):
            ports = self.network.connections(host, self.chance.choice(self.ranks_on(host)), peer)
            self.resets += self.network.destroy_connections(host, self.chance.choice(ports), peer)

    def lose_host(self):
        """The launcher's may go too, once the job is known elsewhere."""
        if len(self.lost) < MOST_LOST_HOSTS:
            self.lost.append(self.pick_host() if self.ranks_on(self.spared) else self.pick_host(0))
            self.chance.choice([self.network.kill, self.network.power_off])(self.lost[-1])

    def freeze(self, host, seconds):
        self.network.freeze(host)
        self.rest(seconds)
        self.network.thaw(host)

    def cut_off(self, host, seconds):
        self.network.partition([host], {*self.network.hosts} - {host})
        self.rest(seconds)
        self.network.heal()

    def hold_packets(self, host, seconds):
        self.network.limit_rate([host], "8kbit")
        self.rest(seconds)
        self.network.limit_rate([host], "100mbit")

    def hinder_host_briefly(self):
        hindrance = self.chance.choice([self.freeze, self.cut_off, self.hold_packets])
        hindrance(self.pick_host(), self.chance.uniform(0, BRIEF_S))

    def hinder_host_for_a_timeout(self):
        """It comes back just before, during or after its eviction."""
        if len(self.lost) < MOST_LOST_HOSTS:
            self.lost.append(self.pick_host(0))
            hindrance = self.chance.choice([self.freeze, self.cut_off])
            hindrance(self.lost[-1], self.chance.uniform(0.7, 1.2) * NODE_TIMEOUT_S)

    def rage(self, resets):
        faults = {self.kill_rank: 8, self.lose_host: 4, self.hinder_host_briefly: 3, self.hinder_host_for_a_timeout: 1,
                  self.reset_connection: resets}
        for fault in self.chance.choices([*faults], faults.values(), k=self.chance.randint(1, 4)):
            self.let_turns_pass(self.chance.choice([0, 0, 1, 3, 10]))
            time.sleep(self.chance.choice([0.002, 0.02]) * self.chance.random())
            print(fault.__name__)
            fault()


@workload.repeated("CHAOS_RUNS", 3)
def test_chaos(run, cluster, tmp_path):
    seed = int(os.environ.get("SEED", 0)) + run
    print("seed", seed)
    chance = random.Random(seed)
    size, recovery = chance.randint(HOSTS, 2 * HOSTS), chaos.RECOVERIES[seed % 3]
    on_disk = ["--checkpoint-dir", tmp_path / "checkpoints"] * chance.choice([0, 0, 1])
    keeping = ["--checkpoint-copies", MOST_LOST_HOSTS + 1] if seed % 2 else \
        ["--checkpoint-parity", f"{HOSTS - MOST_LOST_HOSTS}+{MOST_LOST_HOSTS}"]
    cluster.restore()
    cluster.limit_rate(chance.sample(cluster.hosts, chance.choice([0, 1, HOSTS])), chance.choice(["50mbit", "500mbit"]))
    command = cluster.mpiexec(jobs.MPIEXEC, "-n", size, "--node-timeout", NODE_TIMEOUT_S, *on_disk, *keeping,
                              *chaos.arguments(seed, recovery, "any", "stop", 2 ** 62))
    (tmp_path / "progress").touch()
    with jobs.Job(command, cwd=tmp_path) as job, explaining_hangs(cluster):
        job.wait_for_output("began", chance.choice([1, size, size, size]))
        cluster.lose_at_random(chance.choice([0, 0, 1, 3]))
        storm = Storm(cluster, job, chance, tmp_path)
        # A restart for a broken connection could come after some ranks have ended.
        storm.rage(resets=recovery != "restart")
        (tmp_path / "stop").touch()
        job.wait(LIMIT_S)
        logs = []
        if 0 in storm.lost:
            jobs.wait_until(lambda: any("exit status" in log.read_text() for log in tmp_path.glob("*.log")), "a log")
            logs = [*tmp_path.glob("holdfast-*.log")]
        cluster.power_on(*storm.lost)
        jobs.wait_until(lambda: not cluster.processes(), f"the hosts to be empty: {job}", 30)
    # The hosts share the log. One that takes it over repeats the events, and the one before may add its own.
    report = "".join(dict.fromkeys(line for log in logs for line in log.read_text().splitlines(True))) or job.stderr
    assert "the job ended with exit status 0\n" in report if logs else job.status == 0, (job, report)
    outcome = chaos.Outcome(tmp_path, report)
    lost = {cluster.names[host] for host in storm.lost}
    assert outcome.lost_nodes <= lost and outcome.cut_off <= storm.resets, report
    assert sum(node not in lost for node in outcome.killed_on) <= storm.kills, report
    assert 0 <= outcome.size - outcome.ended <= outcome.cut_off, report
    assert recovery == "shrink" or outcome.size == size, report
    # A file stays if the rank that was to delete it died.
    assert all(re.fullmatch(r"stop|progress|endings|checkpoints|turn\.\d+", path.name)
               for path in {*tmp_path.iterdir()} - {*logs})
