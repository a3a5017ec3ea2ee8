"""Ports and MPI_Comm_join between private jobs."""

import pytest

from support import hosts, jobs

PARTNER = jobs.program("mpi/process/partner")
LONE, SPREAD = [jobs.MPIEXEC, "-n", 3], [jobs.MPIEXEC, "-n", 3, "--virtual-nodes", 2]
VISITS = [("abort", [], 3), ("continue", ["die"], 2), ("abort", ["die"], 0), ("abort", [], 3)]


def port_of(server):
    server.wait_for_output("\n")
    return {"PORT": server.stdout.split()[0]}


def check_visits(serving, visiting):
    with jobs.Job([*serving, PARTNER, "serve", len(VISITS)]) as server:
        for policy, fate, finished in VISITS:
            job = jobs.run(*visiting, "--on-failure", policy, PARTNER, "visit", *fate, env=port_of(server))
            assert job.status == (0 if finished else 137) and job.stdout.count("finished") == finished, (job, server)
        assert server.wait().status == 0 and server.stdout.count("finished") == 3 and not server.stderr, server
    assert "5 of 6 are left" in server.stdout and server.stdout.count("of 6 are left") == 2, server
    job = jobs.run(*visiting, PARTNER, "knock", port_of(server)["PORT"])
    assert job.status and ("is not running" in job.stderr or "has finalized" in job.stderr), job


@pytest.mark.parametrize("serving, visiting", [(LONE, LONE), (LONE, SPREAD), (SPREAD, SPREAD)])
def test_a_server_outlives_its_visitors_however_they_end(serving, visiting):
    check_visits(serving, visiting)


@pytest.mark.parametrize("serving", ["host0:3", "host0:1,host1:2"])
def test_on_several_hosts(serving, network):
    def on(slots):
        return network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", slots, "-n", 3)

    check_visits(on(serving), on("host2:2,host1:1"))


def test_two_programs_without_a_launcher_join_over_a_socket(tmp_path):
    command = [PARTNER, "join", tmp_path / "meeting"]
    with jobs.Job(command) as one, jobs.Job(command) as other:
        assert one.wait().status == 0 == other.wait().status, (one, other)


def test_what_a_visitor_sent_before_it_left_arrives():
    with jobs.Job([PARTNER, "outwait"]) as server:
        job = jobs.mpiexec("-n", 2, PARTNER, "leave", env=port_of(server))
        assert job.status == 0 == server.wait().status, (job, server)


@pytest.mark.parametrize("victim", [0, 1], ids=["its gateway", "another node"])
def test_a_server_outlives_a_visitors_daemon(victim):
    with jobs.Job([jobs.MPIEXEC, "-n", 1, PARTNER, "outwait"]) as server:
        job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, PARTNER, "leave", victim, env=port_of(server))
        assert job.status and server.wait().status == 0, (job, server)
