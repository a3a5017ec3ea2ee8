"""An origin, a target or a whole node dies at a random moment, for each kind of window and of synchronisation."""

import os
import random

import pytest

from support import jobs

KINDS = ["created", "allocated", "dynamic", "shared"]
MODES = ["fence", "general", "exclusive", "shared", "lock_all"]
RUNS = int(os.environ.get("WINDOW_RUNS", 3))
LONGEST_DELAY_US = 8000


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_survivor_returns(kind, mode):
    for run in range(RUNS):
        chance = random.Random(f"{kind} {mode} {run} {os.environ.get('SEED', 0)}")
        role = ["origin", "target", "node"][run % 3]
        ranks, nodes = chance.choice([(4, 2), (6, 3)] + [(4, 1)] * (role != "node"))
        # The first node has the launcher, and so the job's output.
        victim = chance.randrange(2, ranks) if role == "node" else chance.randrange(role == "target", ranks, 2)
        job = jobs.mpiexec("-n", ranks, "--virtual-nodes", nodes, "--on-failure", "continue",
                           jobs.program("faults/rma/epochs"), KINDS.index(kind), MODES.index(mode), victim,
                           chance.randrange(LONGEST_DELAY_US), "node" if role == "node" else "rank",
                           chance.randrange(2), limit_s=60)
        assert job.status == 0, job
        assert job.stdout.count("finished") == ranks - (2 if role == "node" else 1), job


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_death_while_windows_are_made_and_freed(nodes):
    for run in range(RUNS):
        chance = random.Random(f"{nodes} {run} {os.environ.get('SEED', 0)}")
        job = jobs.mpiexec("-n", 4, "--virtual-nodes", nodes, "--on-failure", "continue",
                           jobs.program("faults/rma/making"), chance.randrange(4), chance.randrange(LONGEST_DELAY_US),
                           limit_s=60)
        assert job.status == 0 and job.stdout.count("finished") == 3, job
