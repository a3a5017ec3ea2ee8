"""The library under a PMIx launcher. Here that is mpiexec --pmix, hidden from it; see also with_*.py."""

import re

import pytest

from support import jobs

LAUNCHED = jobs.program("mpi/launched")
HIDDEN = ["env", "-u", "HOLDFAST_PROCESS"]


def adopted(*command, policy="", ranks=4, nodes=2, **variables):
    """PMIx leaks."""
    env = {"HOLDFAST_ON_FAILURE": policy, "HOLDFAST_NODE_TIMEOUT": "30", "ASAN_OPTIONS": "detect_leaks=0", **variables}
    return jobs.mpiexec("--pmix", "--on-failure", "continue", "--virtual-nodes", nodes, "--map-by", "node", "-n", ranks,
                        *[word for name, value in env.items() for word in ("-env", name, value)], *HIDDEN, *command)


@pytest.mark.parametrize("policy, nodes", [("", 1), ("", 2), ("continue", 2)])
def test_the_ranks_make_one_job(policy, nodes):
    job = adopted(LAUNCHED, policy=policy, nodes=nodes)
    assert job.status == 0 and not job.stderr and job.stdout.count("finished") == 4, job
    assert sorted(re.findall("rank.*", job.stdout)) == [f"rank {i} of 4 on node{i % nodes}" for i in range(4)], job


def test_by_default_a_death_ends_the_job():
    job = adopted("sh", "-c", '"$0" raise 3 9 2>&1 | cat', LAUNCHED)
    assert "rank 3 on node1 ended without finalizing MPI; ending the job" in job.stdout, job
    assert "finished" not in job.stdout, job


def test_every_process_exits_with_the_code_of_an_abort():
    job = adopted("sh", "-c", '"$0" abort 2 42; echo status $?', LAUNCHED, policy="continue")
    assert job.stdout.count("status 42") == 4, job


def test_the_launcher_sees_no_failure_in_a_job_that_repairs_itself():
    script = '"$0"; echo status $?'
    job = adopted("sh", "-c", script, jobs.program("launcher/survivor"), policy="continue")
    assert job.stdout.count("status 0") == 4 and job.stdout.count("sum 6 of 4") == 4, job
    assert "rank 1 on node1 was killed by signal 9 (Killed); the job continues" in job.stderr, job


def test_a_death_before_init_is_survived_even_by_the_first_rank_of_a_node():
    job = adopted(jobs.program("launcher/survivor"), "early", policy="continue")
    assert job.status == 0 and job.stdout.count("sum 6 of 4") == 4 and "rank 1 on node1 was killed" in job.stderr, job


def test_a_job_restarts():
    job = adopted(jobs.program("launcher/survivor"), policy="restart")
    assert job.status == 0 and job.stdout.count("sum 6 of 4") == 4 and "restart 1" in job.stderr, job


def test_a_restarted_job_is_not_given_an_empty_input_for_the_launchers():
    job = adopted(jobs.program("launcher/survivor"), "reading", policy="restart")
    assert job.status and "reads its standard input" in job.stderr and "sum" not in job.stdout, job


@pytest.mark.parametrize("variables, text", [
    ({"HOLDFAST_PORT_RANGE": "many"}, "HOLDFAST_PORT_RANGE takes a range"),
    ({"HOLDFAST_PMIX_LIBRARY": "/no/such.so"}, "/no/such.so"),
])
def test_a_start_that_fails_says_why(variables, text):
    job = adopted(LAUNCHED, **variables)
    assert job.status != 0 and text in job.stderr, job
