"""Kills at random, with snapshots so frequent that most kills fall into one, or into a restore.
`make soak-rollback` runs many more."""

import os
import random
import re
import time
from pathlib import Path

from support import jobs, unchanged, workload
from support.unchanged import Scene, needs_snapshots

pytestmark = needs_snapshots


@workload.repeated("ROLLBACK_RUNS", 6)
def test_random_kills(run, tmp_path):
    chance = random.Random(int(os.environ.get("SEED", 0)) + run)
    features = [feature for feature in ("files", "windows", "threads", "input", "spin") if chance.randrange(2)]
    features += [feature for feature in ("workers", "visitors", "helper", "events") if not chance.randrange(4)]
    scene = Scene(tmp_path, 70, 2000, *features,
                  layout=("-n", chance.randint(3, 5), "--virtual-nodes", 3, "--oversubscribe"))
    victims = ["unchanged"] * chance.randint(1, 3) + ["holdfastd"] * chance.randrange(2)
    chance.shuffle(victims)
    with scene.start("--on-failure", "rollback", "--snapshot-every", f"{chance.choice([1, 5, 30])}ms") as job:
        job.wait_for_output(f"step {chance.randrange(40)}:")
        for victim in victims:
            time.sleep(chance.random() * 0.04)
            if found := unchanged.processes_of(job, victim):
                unchanged.kill(chance.choice(found))
    print(features, victims, job.stderr)
    scene.check(job)
    assert "other lines" not in job.stderr, job


def footprint(pid):
    """The process's address space in KiB, and its numbers of mappings, descriptors and threads."""
    own = Path(f"/proc/{pid}")
    return (int(re.search(r"VmSize:\s*(\d+)", (own / "status").read_text())[1]),
            *(len(list(each)) for each in ((own / "maps").read_text().splitlines(), (own / "fd").iterdir(),
                                           (own / "task").iterdir())))


def test_a_job_does_not_grow_from_restore_to_restore(tmp_path):
    footprints, count = [], int(os.environ.get("RESTORES", 20))
    with jobs.Job([jobs.MPIEXEC, "-n", 2, "--virtual-nodes", 2, "--snapshot-every", "never", unchanged.PROGRAM, 10 ** 9,
                   1000], cwd=tmp_path) as job:
        job.wait_for_output("step 5:")
        client = unchanged.client_of(job)
        for _ in range(count):
            client.text("rebalance")
            job.wait_for_output("step", job.stdout.count("step") + 5)
            footprints.append(footprint(unchanged.processes_of(job, "unchanged")[0]))
        job.process.terminate()
        job.wait().wait_until_gone()
    early = [max(column) for column in zip(*footprints[:count // 2])]
    print(early, footprints[-1])
    assert footprints[-1][0] <= early[0] + 1024 and footprints[-1][1] <= early[1] + 4, footprints
    assert footprints[-1][2] <= early[2] + 1 and footprints[-1][3] <= early[3], footprints
