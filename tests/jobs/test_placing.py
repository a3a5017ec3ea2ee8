"""Which slots of a standing cluster a job gets."""

import contextlib
import re
import subprocess

import pytest

from support import control, jobs
from support.standing import Cluster
from support.submitting import IDLE, WHERE, ask, detach, job_id, places, run, start, wait_for_log


@pytest.fixture(scope="module")
def cluster():
    with Cluster(3, slots=2) as made:
        yield made


@contextlib.contextmanager
def holding(daemon, *options):
    job = detach(daemon, *options, *IDLE)
    try:
        yield job
    finally:
        ask(daemon, "cancel", job)


def placed(daemon, *options):
    job = run(daemon, *options, "sh", "-c", WHERE)
    assert job.status == 0, job
    return places(job.stdout)


@pytest.mark.parametrize("options, expected", [
    ("-n 3", "001"), ("", "001122"), ("-n 4 --map-by node", "0120"), ("--ppn 1", "012"),
    ("-n 8 --oversubscribe", "00011122"), ("--host NODE2:1,node0:2", "200"), ("--host node2,node1 -n 4", "2211"),
    ("--host localhost:2", "11"), ("--host node0:3 --oversubscribe", "000")])
def test_ranks_fill_the_slots(cluster, options, expected):
    assert placed(cluster[1], *options.split()) == expected


def test_other_jobs_slots_are_not_free_until_they_end(cluster):
    with holding(cluster[2], "-n", 3):
        assert placed(cluster[0]) == "122"
        assert placed(cluster[0], "--host", "node0:2,node1:2,node2:2", "-n", 2) == "12"
        job = run(cluster[1], "-n", 4, "true")
        assert job.status == 1 and "needs 4 and can have 3" in job.stderr and "6 slots, 3 are in use" in job.stderr, job
        assert "node0 0 of 2 free, node1 1 of 2 free" in job.stderr and "--oversubscribe" in job.stderr, job
        job = run(cluster[1], "--host", "node2", "true", ":", "--host", "node0", "true")
        assert job.status == 1 and "not enough free slots" in job.stderr, job
    for daemon in [*cluster.daemons] * 3:
        assert placed(daemon, "-n", 6) == "001122"


def test_submissions_that_race_on_different_nodes_never_share_a_slot(cluster):
    with contextlib.ExitStack() as stack:
        command = ["--detach", "-n", 1, "sh", "-c", f"{WHERE}; exec sleep 1000"]
        racers = [stack.enter_context(start(cluster[i % 3], *command)) for i in range(9)]
        winners = [job_id(racer) for racer in racers if racer.wait().status == 0]
        assert sum("not enough free slots" in racer.stderr for racer in racers) == 3, racers
        assert sorted(wait_for_log(cluster[0], job, "node")[-2] for job in winners) == list("001122")
        for job in winners:
            assert ask(cluster[0], "cancel", job) == 137


@pytest.mark.parametrize("options, status, cause", [
    ("--node-timeout 1", 2, "the administrator sets it"), ("--pause-limit 1", 2, "the administrator sets it"),
    ("--host nowhere", 1, "no node called nowhere"), ("-n 1 --inject node=0@0", 1, "a daemon that other jobs need"),
    ("-n 2 --inject rank=2@0", 1, "the last rank is 1"),
    ("-soft 1:3", 2, "-soft needs --host"), ("--stdin 6", 1, "the last rank is 5"),
    pytest.param("--job-name " + "n" * 256, 1, "at most 255 bytes", id="a long name")])
def test_refusals_name_their_cause(cluster, options, status, cause):
    job = run(cluster[1], *options.split(), "true")
    assert job.status == status and cause in job.stderr and not job.stdout, job
    assert placed(cluster[1]) == "001122"


def test_the_socket_decides_the_cluster(cluster, tmp_path):
    job = jobs.mpiexec("-n", 1, "true", env={"HOLDFAST_SOCKET": str(tmp_path / "none")})
    assert job.status == 1 and "cannot reach the daemon at" in job.stderr, job
    assert placed(cluster[0], "-n", 7, "--virtual-nodes", 1) == "0" * 7
    job = jobs.run(jobs.program("mpi/process/spawn"), env=cluster[0].env)
    assert job.status == 0 and "finished" in job.stdout, job


def test_a_spawn_needs_free_slots(cluster):
    churn = [jobs.program("mpi/process/churn"), 1]
    with holding(cluster[0], "-n", 3):
        assert run(cluster[2], "-n", 1, *churn).stdout == "finished\n"
        with holding(cluster[0], "-n", 1):
            job = run(cluster[2], "-n", 1, *churn)
            assert job.status and "not enough free slots" in job.stderr, job
            assert run(cluster[2], "-n", 1, "--oversubscribe", *churn).stdout == "finished\n"


def test_a_job_has_its_input_status_and_umask(cluster):
    with start(cluster[2], "-n", 2, "sh", "-c", "cat; umask; exit 3", stdin=subprocess.PIPE, umask=0o027) as job:
        job.process.stdin.write(b"typed\n")
        job.process.stdin.close()
        assert job.wait().status == 3 and sorted(job.stdout.split()) == ["0027", "0027", "typed"], job


def test_what_a_job_leaves_running_ends_with_it(cluster, tmp_path):
    script = "setsid sh -c 'touch left; exec sleep 1000' >/dev/null 2>&1 & until [ -e left ]; do sleep 0.01; done"
    with holding(cluster[0], "-n", 1) as other:
        assert run(cluster[0], "-n", 1, "--grace", 0.2, "sh", "-c", script, cwd=tmp_path).status == 0
        assert not ask(cluster[0], "events", other)


def test_one_job_at_a_time_has_a_checkpoint_directory(cluster, tmp_path):
    with holding(cluster[1], "-n", 1, "--checkpoint-dir", tmp_path):
        for options in [], ["--virtual-nodes", 1]:
            job = run(cluster[2], "-n", 1, "--checkpoint-dir", tmp_path, *options, "true")
            assert job.status == 1 and "another job is using it" in job.stderr, job
    jobs.wait_until(lambda: run(cluster[2], "-n", 1, "--checkpoint-dir", tmp_path, "true").status == 0, "the lock")


def test_a_private_cluster_can_be_detached(tmp_path):
    script = f"cat; until [ -e go ]; do sleep 0.01; done; {WHERE}; exit 4"
    with jobs.Job([jobs.MPIEXEC, "--detach", "-n", 3, "--virtual-nodes", 3, "sh", "-c", script], cwd=tmp_path) as job:
        log = tmp_path / f"holdfast-{job_id(job):x}.log"
        assert re.fullmatch("[0-9a-f]+\n", job.stdout)
        (tmp_path / "go").touch()
        text = jobs.wait_until(lambda: log.exists() and "ended" in (text := log.read_text()) and text, "the log")
    assert text.endswith("exit status 4\n") and places(text.rpartition("holdfast:")[0]) == "012"


def test_a_jobs_end_does_not_disturb_the_descriptors_of_later_ones(cluster):
    """The pipe for its input is closed early, and the next connections get that number."""
    job = detach(cluster[0], "-n", 1, "sh", "-c", "cat; echo closed; exec sleep 1000")
    wait_for_log(cluster[1], job, "closed")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(control.Client(cluster[0].socket)) for _ in range(12)]
        assert all(client.has(job) for client in clients)
        ask(cluster[0], "cancel", job)
        assert all(client.wait(job) == 137 for client in clients)


def test_max_slots_holds_where_oversubscription_is_allowed(cluster):
    assert placed(cluster[1], "--map-by", ":OVERSUBSCRIBE", "-n", 5, "--host", "node0 max_slots=1,node2:1") == "02222"
    spawner = [jobs.program("mpi/process/churn"), 1]
    job = run(cluster[1], "--oversubscribe", "-n", 1, "--host", "node0 max_slots=2", *spawner)
    assert job.status and "as many processes as max_slots" in job.stderr, job


def test_hosts_may_be_named_by_address_and_with_or_without_a_domain(tmp_path):
    with Cluster(3, slots=1, start=False) as cluster:
        for daemon, name in zip(cluster.daemons, ["node0", "node1.example.org", "node2"]):
            daemon.start("--name", name)
        cluster.wait_until_formed()
        (tmp_path / "hosts").write_text(f"{cluster[2].address}\nNODE1\nnode0.example.org\n")
        job = run(cluster[0], "--hostfile", tmp_path / "hosts", "sh", "-c", WHERE)
        assert sorted(job.stdout.splitlines()) == ["0 node2", "1 node1.example.org", "2 node0"], job
        assert places(run(cluster[0], "--exclude", f"node1,{cluster[0].address}", "sh", "-c", WHERE).stdout) == "2"
        assert "no node called" in run(cluster[0], "--host", "node1.example.com", "true").stderr
