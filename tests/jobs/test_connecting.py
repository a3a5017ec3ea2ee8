"""Ports, names and MPI_Comm_join between the jobs of a standing cluster."""

import pytest

from support import jobs
from support.standing import Cluster
from support.submitting import run, start

PARTNER = jobs.program("mpi/process/partner")


@pytest.fixture(scope="module")
def cluster():
    with Cluster(2) as made:
        yield made


def test_a_server_outlives_its_visitors_however_they_end(cluster):
    with start(cluster[0], "--host", "node0:2,node1", PARTNER, "serve", 4) as server:
        server.wait_for_output("holdfast:")
        for policy, fate, finished in [("abort", [], 3), ("continue", ["die"], 2), ("abort", ["die"], 0),
                                       ("abort", [], 3)]:
            job = run(cluster[1], "--host", "node0,node1:2", "--on-failure", policy, PARTNER, "visit", *fate)
            assert job.status == (0 if finished else 137) and job.stdout.count("finished") == finished, (job, server)
        assert server.wait().status == 0 and server.stdout.count("finished") == 3 and not server.stderr, server
    assert "5 of 6 are left" in server.stdout and server.stdout.count("of 6 are left") == 2, server
    job = run(cluster[1], "-n", 1, PARTNER, "knock", server.stdout.split()[0])
    assert job.status and "the port's process has finalized MPI" in job.stderr, job


def test_two_jobs_join_over_a_socket(cluster):
    command = ["-n", 1, PARTNER, "join", cluster.folder / "meeting"]
    with start(cluster[0], *command) as one, start(cluster[1], *command) as other:
        assert one.wait().status == 0 == other.wait().status, (one, other)


def test_a_private_job_says_that_it_cannot_reach_a_standing_one(cluster):
    with start(cluster[0], "-n", 1, PARTNER, "serve", 1) as server:
        server.wait_for_output("holdfast:")
        job = jobs.mpiexec("-n", 1, PARTNER, "knock", server.stdout.split()[0])
        assert job.status and "belongs to another user or cluster" in job.stderr, job
        server.process.terminate()
        server.wait()
