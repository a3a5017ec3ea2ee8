"""A job's record forgets what is over, and a daemon that missed it can still take the job on."""

import os
import re
import signal
import time
from pathlib import Path

from support import jobs
from support.standing import Cluster
from support.submitting import IDLE, ask, detach, wait_for_log

AGING = jobs.program("faults/checkpoint/aging")
CHECKPOINTS = int(os.environ.get("CHECKPOINTS", 4000))
REVOKES = int(os.environ.get("REVOKES", 20000))
SPAWNS = int(os.environ.get("SPAWNS", 600))
AGING_SECONDS = 60 + CHECKPOINTS // 100 + SPAWNS // 10


class AgingJob:
    def __init__(self, daemon, *options):
        self.goal = daemon.cluster.folder / "goal"
        self.set_goal(1)
        self.id = detach(daemon, *options, AGING, self.goal)
        self.reach(daemon, 1)

    def set_goal(self, version, revokes=0, spawns=0):
        draft = self.goal.with_suffix(".new")
        draft.write_text(f"{version} {revokes} {spawns}\n")
        draft.rename(self.goal)

    def reach(self, daemon, version, revokes=0, spawns=0):
        self.set_goal(version, revokes, spawns)
        jobs.wait_until(lambda: f"reached {version}." in ask(daemon, "logs", self.id), f"version {version}",
                        AGING_SECONDS)


def resident_kib(daemon):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{daemon.job.process.pid}/status").read_text())[1])


def settled_kib(cluster):
    """A daemon gives memory back at its first idle tick, and ticks are at most 0.1 s apart."""
    readings = []

    def is_steady():
        readings.append((time.monotonic(), [resident_kib(daemon) for daemon in cluster.daemons]))
        now, latest = readings[-1]
        return any(now - then > 0.3 and earlier == latest for then, earlier in readings)

    jobs.wait_until(is_steady, "steady memory")
    return readings[-1][1]


def test_daemons_do_not_grow_with_checkpoints_revokes_or_spawns(monkeypatch):
    monkeypatch.setenv("HOLDFAST_NETWORK", "tcp")  # a thousand processes would each load a fabric's library
    with Cluster(3) as cluster:
        job = AgingJob(cluster[0], "--host", "node1:1,node2:4", "-n", 1, "--oversubscribe")
        job.reach(cluster[0], 1000, 1000, min(SPAWNS // 2, 1000))
        young = settled_kib(cluster)
        job.reach(cluster[0], CHECKPOINTS, REVOKES, SPAWNS)
        old = settled_kib(cluster)
        print(f"KiB when young: {young}; after {CHECKPOINTS} checkpoints, {REVOKES} revokes, {SPAWNS} spawns: {old}")
        # The sanitizer holds on to freed memory.
        assert jobs.is_sanitized() or all(after <= 1.1 * before for before, after in zip(young, old)), (young, old)
        job.set_goal(0)
        assert ask(cluster[2], "wait", job.id) == 0


def replace_daemons(cluster, job, version, indices):
    """The rank moves between node0 and node1. With --max-restarts 1, only a daemon that knows of a commit between two
    restarts allows the second."""
    for daemon in (cluster[index] for index in indices):
        other = cluster[(daemon.index + 1) % len(cluster)]
        daemon.kill()
        if daemon is not cluster[2]:
            wait_for_log(other, job.id, f"restored {version}.")
        daemon.start()
        cluster.wait_until_formed()
        version += 30
        job.reach(daemon, version)
    job.set_goal(0)
    assert [ask(daemon, "wait", job.id) for daemon in cluster.daemons] == [0] * len(cluster)
    events = [[text for _, text in ask(daemon, "events", job.id)] for daemon in cluster.daemons]
    assert events[0] and all(each == events[0] for each in events), events


RESTARTING = ["--host", "node0,node1,node2", "-n", 1, "--on-failure", "restart", "--max-restarts", 1]


def test_daemons_that_join_take_the_job_on():
    with Cluster(3) as cluster:
        job = AgingJob(cluster[0], *RESTARTING)
        job.reach(cluster[0], 100)
        replace_daemons(cluster, job, 100, [0, 1, 2, 0, 1])


def test_a_daemon_that_was_absent_takes_the_job_on():
    with Cluster(3, node_timeout=None) as cluster:
        waiting = detach(cluster[0], "--host", "node2", "-n", 1, *IDLE)
        job = AgingJob(cluster[0], *RESTARTING)
        job.reach(cluster[2], 50)
        cluster[2].job.process.send_signal(signal.SIGSTOP)
        job.reach(cluster[0], 100)
        cluster[0].wait_for("node node2 is silent; waiting")
        cluster[2].job.process.send_signal(signal.SIGCONT)
        cluster[0].wait_for("node node2 answers again")
        job.reach(cluster[2], 101)
        ask(cluster[0], "cancel", waiting)
        ask(cluster[0], "wait", waiting)
        replace_daemons(cluster, job, 101, [0, 1])
