"""--hang-timeout, and what is reported without it. Ranks 0 and 1 are on one node, and 2 and 3 on another."""

import contextlib
import os
import re
import signal
import time

import pytest

from support import holdfast, jobs
from support.standing import Cluster

PATIENT = jobs.program("admin/patient")
SPREAD = ["-n", 4, "--virtual-nodes", 2, "--node-timeout", 60]
QUICK = ["--hang-timeout", "300ms"]
# Longer than it takes to find a hang at a timeout of 1 s.
SLOW_MS = 2000


def pid_of(job, rank):
    return int(re.search(rf"rank {rank} is process (\d+)", job.stdout)[1])


def has_succeeded(job, ranks=4):
    return job.status == 0 and job.stdout.count("finished") == ranks and "--hang-timeout" not in job.stderr


@contextlib.contextmanager
def ready(command, **options):
    with jobs.Job(command, **options) as job:
        job.wait_for_output("ready", 4)
        yield job


@pytest.mark.parametrize("way, rank", [("barrier", 2), ("agree", 1), ("any-source", 3), ("lock", 3)])
def test_the_rank_that_others_wait_for_is_lost(way, rank):
    began = time.monotonic()
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 1, holdfast.HUNG, way)
    assert job.status == 137 and time.monotonic() - began > 1, job
    assert re.findall(r"rank (\d) on node\d was killed: it made no MPI call for 1 s", job.stderr) == [str(rank)], job


def test_a_rank_that_never_initializes_is_lost():
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 2, "sh", "-c",
                       '[ "$HOLDFAST_RANK" != 3 ] || exec sleep 999; exec "$0" hangs-once', PATIENT)
    assert job.status == 137 and "rank 3 on node1 was killed: it made no MPI call" in job.stderr, job


def test_the_policy_applies_to_a_hung_rank():
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 1, "--on-failure", "restart", PATIENT, "hangs-once")
    assert job.status == 0 and job.stdout.count("finished") == 4 and "(--hang-timeout); restarting" in job.stderr, job
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 1, "--on-failure", "continue", PATIENT, "workers-hang")
    assert job.status == 0 and job.stdout.count("finished") == 2, job
    assert re.findall(r"rank (\d) on node1 was killed", job.stderr) == ["3", "2"], job


@pytest.mark.parametrize("way", ["local-calls", "polling"])
def test_a_stopped_rank_is_lost_to_those_that_wait_or_poll(way):
    with ready([jobs.MPIEXEC, *SPREAD, "--hang-timeout", 1, PATIENT, way]) as job:
        os.kill(pid_of(job, 2), signal.SIGSTOP)
        assert job.wait().status == 137 and "rank 2 on node1 was killed: it was stopped for 1 s" in job.stderr, job


@pytest.mark.parametrize("policy", ["abort", "continue", "restart"])
@pytest.mark.parametrize("way, line", [("receive-cycle", "rank 0 waits in MPI_Recv for rank 3, which waits"),
                                       ("wrong-tag", "rank 3 has an unreceived message from rank 0 with tag 8")])
def test_a_deadlock_ends_the_job_with_the_report(way, line, policy):
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 1, "--on-failure", policy, holdfast.HUNG, way)
    assert job.status == 124 and job.stderr.count(line) == 1 and "been deadlocked for 1 s" in job.stderr, job


@pytest.mark.parametrize("transport", ["tcp", "ucx"])
def test_threads_that_cannot_call_mpi_do_not_hide_a_deadlock(network, transport):
    job = jobs.run(*network.mpiexec(jobs.MPIEXEC, "-n", 4, "--node-timeout", 60, "--hang-timeout", 1, PATIENT,
                                    "hybrid"), env={"HOLDFAST_NETWORK": transport}, limit_s=30)
    assert job.status == 124 and "deadlock in a cycle" in job.stderr and "possible" not in job.stderr, job


def test_a_deadlock_of_some_ranks_is_enough():
    job = jobs.mpiexec(*SPREAD, *QUICK, PATIENT, "late-deadlock", 10)
    assert job.status == 124 and "ranks 2-3 have been deadlocked" in job.stderr, job


@pytest.mark.parametrize("way", ["local-calls", "computing", "finalize", "threads", "any-source", "any-request",
                                 "polling", "lock", "file", "spawned", "revoked"])
def test_a_job_that_only_looks_hung_is_left_alone(way, tmp_path):
    policy = "continue" if way == "revoked" else "abort"
    job = jobs.mpiexec(*SPREAD, "--hang-timeout", 1, "--on-failure", policy, PATIENT, way, 2 * SLOW_MS, cwd=tmp_path)
    assert has_succeeded(job, 5 if way == "spawned" else 4), job


def test_a_wait_for_another_job_is_no_deadlock(tmp_path):
    with Cluster(2) as cluster:
        command = [jobs.MPIEXEC, "-n", 4, "--map-by", "node", PATIENT, "connected", SLOW_MS]
        with ready([command[0], "--hang-timeout", 1, *command[1:]], env=cluster[0].env, cwd=tmp_path) as server:
            client = jobs.run(*command, env=cluster[1].env, cwd=tmp_path)
            assert has_succeeded(client) and has_succeeded(server.wait()), (client, server)


@pytest.mark.parametrize("transport", ["tcp", "ucx"])
def test_a_message_that_is_held_up_is_no_deadlock(network, transport):
    with ready(network.mpiexec(jobs.MPIEXEC, "-n", 4, "--node-timeout", 60, "--hang-timeout", 1, PATIENT,
                               "in-flight"), env={"HOLDFAST_NETWORK": transport}) as job:
        for port in network.connections(3, pid_of(job, 3), 0):
            network.swallow_connection(3, port, 0)
        os.kill(pid_of(job, 0), signal.SIGUSR1)
        job.wait_for_output("sent")
        time.sleep(3)
        assert "finished" not in job.stdout
        jobs.run(*network.command(3, "nft", "flush", "ruleset"))
        assert has_succeeded(job.wait()), job


def test_no_time_counts_while_the_job_is_stopped_or_a_node_is_silent(network):
    client = holdfast.Client(network.command(0))
    with ready(network.mpiexec(jobs.MPIEXEC, "-n", 4, "--node-timeout", 60, "--hang-timeout", 1, PATIENT,
                               "local-calls")) as job:
        (listed,) = client.json("jobs")
        client.text("kill", listed["id"], "--signal", "STOP")
        time.sleep(2.5)
        client.text("kill", listed["id"], "--signal", "CONT")
        client.until(lambda ranks: all(rank["state"] == "running" for rank in ranks), "ranks")
        network.freeze(2)
        time.sleep(3)
        network.thaw(2)
        os.kill(pid_of(job, 2), signal.SIGUSR1)
        assert has_succeeded(job.wait()), job


def test_another_node_takes_over_the_watch_of_a_detached_job(tmp_path):
    with Cluster(3, slots=2) as cluster:
        client = holdfast.Client(socket=cluster[2].socket, cwd=tmp_path)
        job = holdfast.Client(socket=cluster[2].socket, program=jobs.MPIEXEC, cwd=tmp_path).text(
            "--detach", "--host", "node0:2,node1:2", "--on-failure", "continue", *QUICK, PATIENT,
            "late-deadlock").strip()
        jobs.wait_until(lambda: client.text("logs", job).count("ready") == 4, "the ranks to start")
        cluster[0].stop()
        client.text("kill", job, "--signal", "USR1")
        assert client.run("wait", job).returncode == 124
        assert "deadlock in a cycle: rank 2 waits in MPI_Recv for rank 3" in client.text("events", job)
        cluster[2].wait_for("ranks 2-3 have been deadlocked")


def test_without_the_option_a_deadlock_and_a_stopped_rank_are_reported_once_after_a_minute():
    began, command = time.monotonic(), [jobs.MPIEXEC, *SPREAD]
    with ready([*command, holdfast.HUNG, "receive-cycle"]) as deadlocked, \
            ready([*command, PATIENT, "computing"]) as stopped, ready([*command, holdfast.HUNG, "barrier"]) as slow, \
            jobs.Job([PATIENT, "alone"]) as alone, jobs.Job([PATIENT, "computing"]) as suspended:
        suspended.wait_for_output("ready")
        suspended.process.send_signal(signal.SIGSTOP)
        os.kill(pid_of(stopped, 3), signal.SIGSTOP)
        jobs.wait_until(lambda: deadlocked.stderr or stopped.stderr, "a report")
        assert time.monotonic() - began >= 60
        jobs.wait_until(lambda: "deadlocked for 1 min" in deadlocked.stderr, "the deadlock's report")
        jobs.wait_until(lambda: stopped.stderr and alone.stderr, "the other reports")
        time.sleep(6)  # the daemons look again every 5 s
        assert deadlocked.stderr.count("deadlock in a cycle") == 1 and deadlocked.status is None, deadlocked
        assert stopped.stderr == "mpiexec: rank 3 on node1 has been stopped for a minute, by a signal or a debugger\n"
        os.kill(pid_of(stopped, 3), signal.SIGCONT)
        for job in stopped, slow:
            job.process.send_signal(signal.SIGUSR1)
            assert has_succeeded(job.wait()), job
        assert not slow.stderr and not suspended.stderr
        assert alone.stderr.count("holdfast: rank 0 has been deadlocked") == 1, alone
