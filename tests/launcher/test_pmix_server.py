"""mpiexec --pmix, with a program that knows only PMIx."""

import os
import re
import signal
from pathlib import Path

import pytest

from support import jobs

CLIENT = jobs.program("launcher/pmix_client")
SPREAD = [jobs.MPIEXEC, "--pmix", "--virtual-nodes", 2, "--node-timeout", 30]


@pytest.mark.parametrize("action", ["collect", "fetch"])
def test_ranks_learn_their_places_and_each_others_data(tmp_path, action):
    job = jobs.run(*SPREAD, "-n", 1, CLIENT, action, ":", "-n", 3, CLIENT, action, env={"TMPDIR": str(tmp_path)})
    assert job.status == 0 and not job.stderr and not list(tmp_path.iterdir()), job
    assert sorted(re.findall("rank.*", job.stdout)) == [
        "rank 0 of 4, program 0, on node0 with 0,1", "rank 1 of 4, program 1, on node0 with 0,1",
        "rank 2 of 4, program 1, on node1 with 2,3", "rank 3 of 4, program 1, on node1 with 2,3"], job


@pytest.mark.parametrize("action, status, text", [
    ("abort", 42, "rank 3 aborted with code 42: on purpose"),
    ("exit", 1, "rank 3 on node1 exited with status 0 without finalizing"),
    ("die", 137, "rank 3 on node1 was killed by signal 9"),
])
def test_a_failure_ends_the_job_by_default(action, status, text):
    job = jobs.run(*SPREAD, "-n", 4, CLIENT, action)
    assert job.status == status and text in job.stderr, job


def test_a_ranks_death_is_an_event_for_the_others():
    job = jobs.run(*SPREAD, "-n", 4, "--on-failure", "continue", CLIENT, "die")
    assert job.status == 0 and job.stdout.count("heard of rank 3\n") == job.stdout.count("finished") == 3, job


def process_on(job, node, name):
    def matches(pid):
        return (Path(f"/proc/{pid}/comm").read_text() == f"{name}\n"
                and f"HOLDFAST_NODE={node}\0".encode() in Path(f"/proc/{pid}/environ").read_bytes())
    return next(filter(matches, job.processes()))


def test_a_servers_death_fails_only_the_ranks_of_its_node():
    with jobs.Job([*SPREAD, "-n", 2, "--on-failure", "continue", CLIENT, "listen"]) as job:
        job.wait_for_output(" of 2", 2)
        os.kill(process_on(job, "node1", "holdfast-pmix"), signal.SIGKILL)
        assert job.wait().status == 0 and "heard of rank 1\nfinished" in job.stdout, job
        assert "the PMIx server of its node ended" in job.stderr, job
        job.wait_until_gone()


def test_a_nodes_loss_is_an_event_for_the_others(network):
    with jobs.Job(network.mpiexec(jobs.MPIEXEC, "--pmix", "--on-failure", "continue", CLIENT, "listen")) as job:
        job.wait_for_output(" of 4", 4)
        network.kill(2)
        assert job.wait().status == 0 and job.stdout.count("heard of rank 2") == job.stdout.count("finished") == 3, job


def test_a_restart_gets_new_servers():
    job = jobs.run(*SPREAD, "-n", 4, "--on-failure", "restart", CLIENT, "die-once")
    assert job.status == 0 and job.stdout.count("finished") >= 4 and "restart 1" in job.stderr, job


def test_a_death_before_pmix_hangs_no_one():
    job = jobs.run(*SPREAD, "--on-failure", "continue", "-n", 3, CLIENT, ":", "sh", "-c", "kill -9 $$")
    assert job.status == 1 and "rank 3 was lost before it reached PMIx" in job.stderr, job


def test_programs_without_pmix_run_as_ever():
    assert jobs.run(*SPREAD, "-n", 2, jobs.program("mpi/launched")).stdout.count("finished") == 2
    job = jobs.run(*SPREAD, "-n", 2, "no-such-program")
    assert job.status == 127 and "cannot run no-such-program on node" in job.stderr, job
