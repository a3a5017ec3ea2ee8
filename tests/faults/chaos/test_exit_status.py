"""Exit status 0 means that every rank's work was done, whenever a rank, its wrapper or its node is killed."""

import contextlib
import os
import random
import signal
import time
from pathlib import Path

from support import worker, workload

PHASES = ["loaded", "initialized", "finalizing", "finalized", "written"]
STEPS = ("say=loaded sleep={} init say=initialized 0:read barrier sleep={} agree say=finalizing sleep={} finalize "
         "say=finalized sleep={} write say=written sleep={} say=ended")


def ancestors(pid):
    """Up to the daemon."""
    found = [pid]
    while Path(f"/proc/{found[-1]}/comm").read_text() != "holdfastd\n":
        found.append(int(Path(f"/proc/{found[-1]}/stat").read_text().rpartition(")")[2].split()[1]))
    return found


def strike(chance, pid, may_lose_node):
    """Returns what was hit."""
    with contextlib.suppress(OSError):
        family = ancestors(pid)
        # A wrapper's own wrapper can hide that one's death, and its status is then all there is to go by.
        victims = {"program": family[:1], "wrapper": family[-2:-1], "node": family[-1:], "shutdown": family}
        kind = chance.choice(["program", "program", "wrapper"] + ["node", "shutdown"] * may_lose_node)
        for victim in chance.sample(victims[kind], len(victims[kind])):
            os.kill(victim, signal.SIGTERM if kind == "shutdown" else chance.choice([signal.SIGKILL, signal.SIGTERM]))
        return kind


@workload.repeated("CHAOS_RUNS", 6)
def test_exit_status(run, tmp_path):
    seed = int(os.environ.get("SEED", 0)) + run
    chance = random.Random(seed)
    ranks, nodes, policy = chance.randint(1, 6), chance.choice([1, 3, 4]), ["abort", "restart"][seed % 2]
    wrapper, phase = chance.choice([*worker.WRAPPERS]), chance.choice(PHASES)
    steps = STEPS.format(*(chance.choice([0, 5, 40]) if other != phase else 40 for other in PHASES))
    (tmp_path / "input").write_text("1\n2\n3\n")
    with (tmp_path / "input").open() as stdin, \
            worker.start(f"-n {ranks} --virtual-nodes {nodes} --on-failure {policy}", steps, wrapper, cwd=tmp_path,
                         stdin=stdin) as job:
        pids = worker.said(job, phase, 1)
        time.sleep(chance.choice([0, 0.04]) * chance.random())
        hit = strike(chance, pids[chance.choice(sorted(pids))][0], nodes > 1)
        print("seed", seed, wrapper, phase, hit)
        job.wait(60).wait_until_gone()
    assert "Sanitizer" not in job.stderr and "runtime error" not in job.stderr, job
    assert job.status == 0 or (policy == "abort" and "mpiexec: " in job.stderr), job
    if job.status == 0:
        assert all((tmp_path / f"part.{rank}").read_text() == "whole\n" for rank in range(ranks)), job
        assert all(f"ended {rank} " in job.stdout for rank in range(ranks)), job
        assert {line for line in job.stdout.splitlines() if "read" in line} == {"read 3 numbers with the sum 6"}, job
