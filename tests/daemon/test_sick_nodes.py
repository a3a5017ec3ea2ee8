"""Nodes that cannot start jobs, fail their health check or keep going down are drained, and jobs keep off them."""

import subprocess

import pytest

from support import holdfast, jobs
from support.standing import Cluster
from support.submitting import IDLE, WHERE, detach, places, run
from support.unchanged import Scene, needs_snapshots


def client_of(daemon):
    return holdfast.Client(socket=daemon.socket)


def await_state(client, index, state):
    return client.until(lambda nodes: nodes[index]["state"] == state, "nodes")[index]


def test_a_node_without_the_jobs_directory_is_drained_and_the_job_starts_elsewhere(tmp_path):
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)
    home = tmp_path / "home" / "user"
    home.mkdir(parents=True)
    with Cluster(4, slots=1, start=False) as cluster:
        for daemon in cluster.daemons:
            daemon.start(prefix=jobs.with_small_disk(home.parent, "1m") if daemon.index == 1 else ())
        cluster.wait_until_formed()
        job = run(cluster[3], "-n", 2, jobs.program("snapshots/unchanged"), 3, 0, cwd=home)
        assert job.status == 0 and job.stdout.count("step") == 3 and not job.stderr, job
        reason = await_state(client_of(cluster[0]), 1, "drained")["reason"]
        assert "No such file" in reason and str(home) not in reason
        assert f"cannot enter {home} on node1" in client_of(cluster[0]).text("events")


def test_a_program_that_is_nowhere_drains_no_node():
    with Cluster(6, slots=1) as cluster:
        job = run(cluster[0], "-n", 1, "/no/such/program")
        assert job.status == 127 and job.stderr.count("cannot run /no/such/program") == 1, job
        assert places(run(cluster[0], "sh", "-c", WHERE).stdout) == "012345"


def test_excluded_nodes_get_no_ranks_even_at_a_restart():
    with Cluster(4, slots=1) as cluster:
        assert places(run(cluster[0], "--exclude", "node[0,2]", "sh", "-c", WHERE).stdout) == "13"
        detach(cluster[0], "-n", 2, "--exclude", "NODE0,node3", "--on-failure", "restart", *IDLE)
        client = client_of(cluster[0])
        client.until(lambda rows: rows[-1]["running"] == 2, "jobs")
        cluster[2].kill()
        assert client.until(lambda rows: rows[-1]["restarts"], "jobs")[-1]["nodes"] == ["node1"]


def test_a_node_is_drained_while_its_health_check_fails(tmp_path):
    check = f"! cat {tmp_path}/complaint 2>/dev/null"
    with Cluster(1, options=["--health-check", check, "--health-interval", 0.1]) as cluster:
        client = client_of(cluster[0])
        (tmp_path / "new").write_text("the fan has stopped\nsecond line\n")
        (tmp_path / "new").rename(tmp_path / "complaint")
        assert await_state(client, 0, "drained")["reason"] == "health check: the fan has stopped"
        (tmp_path / "complaint").unlink()
        await_state(client, 0, "up")


def test_a_node_that_flaps_is_quarantined_but_not_one_that_is_stopped():
    with Cluster(3, options=["--quarantine", "2 in 1h"]) as cluster:
        client = client_of(cluster[0])
        for end in cluster[2].stop, cluster[2].stop, cluster[2].kill, cluster[2].kill:
            await_state(client, 2, "up")
            end()
            await_state(client, 2, "down")
            cluster[2].start().wait_until_running()
        assert "quarantined: it was lost 2 times" in await_state(client, 2, "drained")["reason"]
        assert 'holdfast_node_failures_total{node="node2"} 2\n' in client.text("metrics")


def test_planned_stops_use_no_restart():
    with Cluster(3, slots=1) as cluster:
        client = client_of(cluster[0])
        detach(cluster[0], "-n", 3, "--on-failure", "restart", "--max-restarts", 0, *IDLE)
        for index in 1, 2:
            client.until(lambda rows: rows[0]["running"] == 3 and rows[0]["restarts"] == index - 1, "jobs")
            cluster[index].stop().start().wait_until_running()
        listed = client.until(lambda rows: rows[0]["running"] == 3 and rows[0]["restarts"] == 2, "jobs")
        assert listed[0]["failures"] == 0


@needs_snapshots
def test_ranks_that_doubled_up_spread_out_when_the_node_returns(tmp_path):
    scene = Scene(tmp_path, 800, 10000, "files", layout=("-n", 3))
    with Cluster(3, slots=1) as cluster:
        client = client_of(cluster[0])
        with scene.run("-n", 3, "--on-failure", "rollback", *scene.command, env=cluster[0].env) as job:
            job.wait_for_output("step 5:")
            cluster[2].kill()
            client.until(lambda rows: len(rows[0]["nodes"]) == 2, "jobs")
            cluster[2].start()
            client.until(lambda rows: len(rows[0]["nodes"]) == 3, "jobs")
    scene.check(job)


def test_a_job_over_its_memory_limit_is_killed_and_told_why():
    with Cluster(1) as cluster:
        job = run(cluster[0], "-n", 1, "--mem-per-rank", "50M", "python3", "-c", "held = b'x' * (200 << 20); input()",
                  stdin=subprocess.PIPE)
        assert job.status == 137 and "out of memory: the job is limited to 50 MiB" in job.stderr, job


def test_status_says_who_is_awaited():
    with Cluster(3) as cluster:
        jobs.wait_until(lambda: cluster[1].saved_members() == 3, "the view to be saved")
        for daemon in cluster[1], cluster[0], cluster[2]:
            daemon.kill()
        client = client_of(cluster[1].start().wait_for("waiting for the cluster"))
        assert "or by --force" in (text := client.text("status")) and "here: node1; awaited: node[0,2]" in text
