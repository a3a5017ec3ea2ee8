"""Runs many short jobs on two daemons, and checks that their memory and descriptors stop growing.

Records pile up to their bounds during the first two fifths of the jobs, so growth is counted from there."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import control, jobs
from support.standing import Cluster
from support.submitting import ask, run

CHURN = jobs.program("mpi/process/churn")
ALLOWED_GROWTH_KIB = 512


def run_job(cluster, number):
    """Most print a line on each node. Some use MPI and spawn, and some fail."""
    daemon = cluster[number % 2]
    if number % 50 == 0:
        job = run(daemon, "--ppn", 1, "--on-failure", "continue", CHURN, 1)
        assert job.status == 0, job
        return
    fails = number % 50 == 1
    argv = ["/bin/sh", "-c", "kill $$"] if fails else ["/bin/echo", f"job {number}"]
    with control.Client(daemon.socket) as client:
        [(_, accepted)] = client.ask("submit", {1: {1: argv, 2: "PAD=" + "x" * 2000}, 20: 1, 24: 1}, "accepted")
        assert client.wait(accepted[1]) == (143 if fails else 0)
        return accepted[1]


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.job.process.pid}/fd"))


def memory_kib(daemon):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{daemon.job.process.pid}/status").read_text())[1])


def main(count):
    with Cluster(2, slots=64, node_timeout=30) as cluster, ThreadPoolExecutor(4) as pool:
        ids, memory, idle = [], [], None
        for fifth in range(5):
            ids += pool.map(lambda number: run_job(cluster, number), range(len(ids), (fifth + 1) * count // 5))
            ask(cluster[0], "has", 1)  # takes half a second, in which the last descriptors close
            open_now = [descriptors(daemon) for daemon in cluster.daemons]
            idle = idle or open_now
            memory.append([memory_kib(daemon) for daemon in cluster.daemons])
            print(f"{len(ids)} jobs: {memory[-1]} KiB, {open_now} descriptors", flush=True)
            # The connection that has just asked may still be open.
            assert all(now <= before + 1 for now, before in zip(open_now, idle))
        assert all(last - settled < ALLOWED_GROWTH_KIB for last, settled in zip(memory[-1], memory[1]))
        for daemon in cluster.daemons:
            assert ask(daemon, "has", ids[-1]) and not ask(daemon, "has", ids[2])


if __name__ == "__main__":
    main(int(sys.argv[1]))
