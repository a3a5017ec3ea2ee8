"""Ranks and daemons are killed at random moments. Each run's number seeds its plan; SEED shifts them all."""

import os
import random
import re

import pytest

from support import jobs, workload

ROUNDS = 16
# How long after entering each phase a kill may come, in microseconds.
LONGEST_DELAY_US = {"init": 3000, "work": 1000, "agree": 500, "shrink": 500, "finalize": 500}


def run_with_kills(ranks, nodes, kills):
    """Each kill is (rank, phase, round, delay). One with a delay may come too late to stop its rank."""
    job = jobs.mpiexec("-n", ranks, "--virtual-nodes", nodes, "--on-failure", "continue", workload.PROGRAM,
                       f"rounds={ROUNDS}", *("kill=" + ":".join(map(str, kill)) for kill in kills))
    assert job.status == 0, job
    finished = workload.finishers(job.stdout)
    assert f" rounds {ROUNDS} " in job.stdout, job
    assert set(finished) >= set(range(ranks)) - {kill[0] for kill in kills}, job
    assert not set(finished) & {kill[0] for kill in kills if not kill[3]}, job
    # Each death has one line, and nothing else is said.
    reported = [int(rank) for rank in re.findall(r"^mpiexec: rank (\d+) .*signal 9", job.stderr, re.MULTILINE)]
    assert len(set(reported)) == len(job.stderr.splitlines()), job
    assert set(reported) | set(finished) == set(range(ranks)), job


@workload.repeated("KILL_RUNS", 10)
def test_random_rank_kills(run):
    chance = random.Random(int(os.environ.get("SEED", 0)) + run)
    ranks = chance.randint(3, 9)
    # Close together, so that some fall in the recovery from others.
    first_round = chance.randrange(ROUNDS - 2)
    kills = []
    for victim in chance.sample(range(ranks), chance.randint(1, min(ranks - 1, 4))):
        phase = chance.choice(list(LONGEST_DELAY_US))
        from_round = 0 if phase == "init" else first_round + chance.randrange(2)
        kills.append((victim, phase, from_round, int(LONGEST_DELAY_US[phase] ** chance.random())))
    run_with_kills(ranks, chance.choice([1, 2, 3, 4]), kills)


@workload.repeated("KILL_RUNS", 6)
def test_random_daemon_kills(run, tmp_path):
    """Any node may go, the launcher's included, and up to all but one."""
    chance = random.Random(int(os.environ.get("SEED", 0)) + run)
    nodes, first_round = chance.randint(2, 6), chance.randrange(ROUNDS - 2)
    victims = chance.sample(range(nodes), chance.randint(1, nodes - 1))
    phases = [chance.choice(list(LONGEST_DELAY_US)) for _ in victims]
    kills = [f"kill={chance.choice(workload.ranks_on(victim))}:{phase}:{(phase != 'init') * first_round}:daemon"
             for victim, phase in zip(victims, phases)]
    job = jobs.mpiexec("-n", nodes * workload.RANKS_PER_HOST, "--virtual-nodes", nodes, "--on-failure", "continue",
                       workload.PROGRAM, f"rounds={ROUNDS}", *kills, cwd=tmp_path)
    assert job.status == 0 and f" rounds {ROUNDS} " in job.stdout and not list(tmp_path.iterdir()), job
    assert set(workload.finishers(job.stdout)) >= set(workload.ranks_on(*set(range(nodes)) - set(victims))), job


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_death_on_entering_each_phase(nodes):
    kills = [(0, "init", 0, 0), (3, "work", 2, 0), (6, "agree", 2, 0), (1, "shrink", 2, 0), (4, "finalize", 0, 0)]
    run_with_kills(7, nodes, kills)


@pytest.mark.parametrize("victims", [(0, 1), (4, 5)])
def test_all_ranks_of_a_node_die_and_its_daemon_lives(victims):
    run_with_kills(6, 3, [(victim, "work", 3, 0) for victim in victims])


@pytest.mark.parametrize("phase", ["init", "work", "agree", "shrink"])
def test_by_default_a_death_ends_the_job(phase):
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, workload.PROGRAM, f"rounds={ROUNDS}", f"kill=2:{phase}:0:0")
    assert job.status == 128 + 9 and "answer" not in job.stdout, job
    assert re.fullmatch(r"mpiexec: rank 2 on node1 .*signal 9.*continue.*restart.*\n", job.stderr), job
