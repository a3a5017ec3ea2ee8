"""A job's record is on its own nodes and a few others, yet any node answers for it and it outlives them all."""

import contextlib
import signal

import pytest

from support import holdfast, hosts, jobs, worker
from support.standing import Cluster
from support.submitting import IDLE, WHERE, ask, detach, run, start, wait_for_log

PARTNER = jobs.program("mpi/process/partner")
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"
NODES = 10
KEEPERS = 5


@contextlib.contextmanager
def form(count=NODES, **options):
    """A cluster whose members are as old as their numbers say."""
    with Cluster(count, start=False, **options) as cluster:
        cluster[0].start(join=False).wait_until_running()
        for daemon in cluster.daemons[1:]:
            daemon.start(join=[cluster[0]]).wait_until_running()
        cluster.wait_until_formed()
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with form() as made:
        yield made


def holders(cluster, job, count=KEEPERS):
    """The daemons that have logged the job, once there are `count`."""
    def found():
        return [daemon for daemon in cluster.daemons if f"job {job:x} " in daemon.log]

    jobs.wait_until(lambda: len(found()) >= count, f"{count} daemons to log the job", 60)
    return found()


def bystanders(cluster, job, *involved):
    """Daemons without the job's record. `involved` are those that the job or its submission is on."""
    for daemon in involved:
        daemon.wait_for(f"job {job:x} ")
    known = holders(cluster, job)
    return [daemon for daemon in cluster.daemons if daemon not in known]


def test_only_its_nodes_and_keepers_have_a_job(cluster):
    job = detach(cluster[9], "--host", "node9", "true")
    assert ask(cluster[9], "wait", job) == 0
    known = holders(cluster, job)
    assert len(known) <= KEEPERS + 1 and set(known) >= {*cluster.daemons[:3], cluster[9]}


def test_any_node_answers_for_any_job(cluster, tmp_path):
    script = f"trap 'echo got it' USR1; {WHERE}; {UNTIL_GO}; exit 3"
    job = detach(cluster[9], "--job-name", "far", "--host", "node8,node9", "sh", "-c", script, cwd=tmp_path)
    wait_for_log(cluster[9], job, "node", 2)
    expected = holdfast.Client(socket=cluster[0].socket).json("nodes")
    for daemon in cluster.daemons:
        client = holdfast.Client(socket=daemon.socket)
        [listed] = [each for each in client.json("jobs") if each["name"] == "far"]
        assert (listed["id"], listed["running"]) == (f"{job:x}", 2) and client.json("nodes") == expected
    assert [node["ranks"] for node in expected] == [0] * 8 + [1, 1]
    for count, daemon in enumerate(cluster.daemons[3:8]):
        ranks = holdfast.Client(socket=daemon.socket).json("ranks", "far")
        assert [rank["node"] for rank in ranks] == ["node8", "node9"]
        ask(daemon, "signal", job, signal.SIGUSR1, rank=1)
        wait_for_log(daemon, job, "got it", count + 1)
    (tmp_path / "go").touch()
    assert [ask(daemon, "wait", job) for daemon in cluster.daemons] == [3] * NODES


def test_every_node_lists_a_jobs_events_once(cluster):
    job = detach(cluster[9], "--host", "node9", "--on-failure", "restart", "sh", "-c",
                 '[ "$HOLDFAST_RESTARTS" = 2 ] || kill -KILL $$')
    assert ask(cluster[9], "wait", job) == 0
    expected = [text for _, text in ask(cluster[9], "events", job)]
    assert len(expected) == 4, expected
    for daemon in cluster.daemons:
        jobs.wait_until(lambda: [text for _, text in ask(daemon, "events")][-4:] == expected, "the job's events")
        assert [text for _, text in ask(daemon, "events", job)] == expected


def test_a_job_spawns_onto_nodes_that_lacked_its_record(tmp_path):
    with form(slots=1) as cluster:
        steps = "init spawn=5 spawn=4 spawn=3 spawn=2 finalize exit=0 init barrier say=child await=go finalize"
        with start(cluster[9], "-n", 1, worker.PROGRAM, *steps.split(), cwd=tmp_path) as job:
            job.wait_for_output("child", 8)
            (tmp_path / "go").touch()
            assert job.wait().status == 0 and len({line.split()[-1] for line in job.stdout.splitlines()}) == 8, job


def test_slots_are_free_as_soon_as_their_job_is_seen_to_end():
    with form(slots=1) as cluster:
        for _ in range(30):
            assert run(cluster[9], "--host", "node9,node8", "true").status == 0


def test_jobs_on_different_nodes_connect(cluster):
    with start(cluster[8], "--host", "node8:2,node9", PARTNER, "serve", 3) as server:
        server.wait_for_output("holdfast:")
        for first, policy, fate, finished in (3, "abort", [], 3), (5, "continue", ["die"], 2), (6, "abort", [], 3):
            job = run(cluster[first], "--host", f"node{first},node{first + 1}:2", "--on-failure", policy, PARTNER,
                      "visit", *fate)
            assert job.status == 0 and job.stdout.count("finished") == finished, (job, server)
        assert server.wait().status == 0 and "5 of 6 are left" in server.stdout, server


def test_a_job_outlives_its_node_and_the_oldest_members_at_once(tmp_path):
    with form() as cluster:
        job = detach(cluster[0], "-n", 1, "--on-failure", "restart", "sh", "-c",
                     f"echo run $HOLDFAST_RESTARTS; {UNTIL_GO}", cwd=tmp_path)
        holders(cluster, job)
        for daemon in cluster.daemons[:3]:
            daemon.job.process.send_signal(signal.SIGSTOP)
        for daemon in cluster.daemons[:3]:
            daemon.kill()
        wait_for_log(cluster[9], job, "run 1")
        (tmp_path / "go").touch()
        assert [ask(daemon, "wait", job) for daemon in cluster.daemons[3:]] == [0] * 7
        assert run(cluster[9], "-n", 28, "true").status == 0


def test_a_finished_job_outlives_each_daemon_in_turn():
    with form() as cluster:
        job = detach(cluster[0], "-n", 1, "sh", "-c", "echo kept; exit 7")
        assert ask(cluster[0], "wait", job) == 7
        for daemon in cluster.daemons:
            daemon.stop().start().wait_until_running()
        assert (ask(cluster[5], "wait", job), ask(cluster[5], "logs", job)) == (7, "kept\n")


def test_a_job_that_no_daemon_has_is_reported_lost():
    with form(12) as cluster:
        job = detach(cluster[0], "-n", 1, *IDLE)
        doomed = holders(cluster, job)
        for daemon in doomed:
            daemon.job.process.send_signal(signal.SIGSTOP)
        for daemon in doomed:
            daemon.kill()
        survivor = [daemon for daemon in cluster.daemons if daemon not in doomed][-1]
        jobs.wait_until(lambda: any(f"job {job:x} was lost" in text for _, text in ask(survivor, "events")),
                        "the report")
        assert ask(survivor, "wait", job) == 128 + signal.SIGKILL
        assert run(survivor, "-n", 28, "true").status == 0


def test_the_jobs_are_listed_although_the_oldest_member_is_frozen():
    with form(node_timeout=2) as cluster:
        job = detach(cluster[9], "--host", "node9", "-n", 1, *IDLE)
        asked = bystanders(cluster, job, cluster[9])[0]
        cluster[0].job.process.send_signal(signal.SIGSTOP)
        jobs.wait_until(lambda: hosts.is_stopped(cluster[0].job.process.pid), "the daemon to stop")
        assert [each["id"] for each in holdfast.Client(socket=asked.socket).json("jobs")] == [f"{job:x}"]


def test_a_large_job_is_surveyed_although_a_relay_is_frozen():
    with form(20, slots=1, node_timeout=60) as cluster:
        job = detach(cluster[19], "-n", 20, "sh", "-c", "echo ready; exec sleep 1000")
        wait_for_log(cluster[19], job, "ready", 20)
        client = holdfast.Client(socket=cluster[19].socket)
        assert {rank["state"] for rank in client.json("ranks", f"{job:x}")} == {"running"}
        cluster[1].job.process.send_signal(signal.SIGSTOP)
        jobs.wait_until(lambda: hosts.is_stopped(cluster[1].job.process.pid), "the daemon to stop")
        assert [rank["node"] for rank in client.json("ranks", f"{job:x}") if rank["state"] != "running"] == ["node1"]
