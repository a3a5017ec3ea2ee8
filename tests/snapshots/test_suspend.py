"""Suspending a job and resuming it, and moving it off a node."""

import os
import shutil
import signal
import stat

import pytest

from support import holdfast, jobs, unchanged
from support.standing import Cluster
from support.unchanged import SUSPENDED, Scene, needs_snapshots

pytestmark = needs_snapshots


def suspend_by_signal(scene, run, steps=20):
    with run("--checkpoint-dir", scene.saved, "--suspend-on", "USR1") as job:
        job.wait_for_output("step", steps)
        job.process.send_signal(signal.SIGUSR1)
    assert job.status == SUSPENDED and f"suspended in {scene.saved}" in job.stderr, job
    return job


def test_a_chain_of_jobs_on_fewer_and_on_more_hosts(tmp_path):
    scene = Scene(tmp_path, 300, 5000, "files", "windows", "threads", "input")
    runs = [suspend_by_signal(scene, scene.start), suspend_by_signal(scene, scene.resume)]
    assert not [path for path in scene.saved.glob("*/**/*") if stat.S_IMODE(path.stat().st_mode) & 0o077]
    scene.saved = scene.saved.rename(tmp_path / "moved")
    with scene.resume("--virtual-nodes", 3) as last:
        pass
    scene.check(*runs, last)
    assert [path.name for path in scene.saved.iterdir()] == [".lock"]


def test_suspend_after(tmp_path):
    scene = Scene(tmp_path, 300, 5000, "files")
    with scene.start("--encrypt", "--checkpoint-dir", scene.saved, "--suspend-after", "300ms") as first:
        pass
    assert first.status == SUSPENDED, first
    again = jobs.mpiexec("--checkpoint-dir", scene.saved, "true")
    assert again.status == 2 and "--resume" in again.stderr, again
    with scene.resume("-v", "--virtual-nodes", 2) as last:
        pass
    assert "over TCP, encrypted" in last.stderr, last
    scene.check(first, last)


def test_a_job_that_was_killed_whole_resumes_with_its_files_put_back(tmp_path):
    scene = Scene(tmp_path, 300, 5000, "files")
    first = suspend_by_signal(scene, scene.start)
    with scene.resume() as killed:
        killed.wait_for_output("step", 20)
        killed.process.terminate()
    assert not killed.stderr
    with scene.resume() as last:
        pass
    scene.check(first, last)


def test_a_job_without_any_flag_is_suspended_and_resumed_twice(tmp_path):
    scene = Scene(tmp_path, 300, 5000, "files")
    with scene.start() as first:
        first.wait_for_output("step 10:")
        client = unchanged.client_of(first)
        assert "--to" in client.refusal("suspend", "unchanged")
        (tmp_path / "used/holdfast-snapshot").mkdir(parents=True)
        assert "another job" in client.refusal("suspend", "unchanged", "--to", tmp_path / "used")
        client.text("suspend", "unchanged", "--to", scene.saved)
    assert first.status == SUSPENDED, first
    with scene.resume() as killed:
        killed.wait_for_output("step", 15)
        killed.process.terminate()
    with scene.resume() as last:
        pass
    scene.check(first, last)


@pytest.mark.parametrize("moves", [False, True])
def test_a_job_without_any_flag_goes_back_to_a_snapshot_on_demand(tmp_path, moves):
    scene = Scene(tmp_path, 400, 5000, "files", "helper", "threads")
    with scene.start("--checkpoint-dir", scene.saved) as first:
        first.wait_for_output("step 10:")
        client = unchanged.client_of(first)
        if moves:
            client.text("rebalance")
        client.text("snapshot")
        jobs.wait_until(lambda: [*scene.saved.glob(f"*/{1 + moves}-{'?' * 16}")], "a snapshot on disk")
        first.wait_for_output("step", first.stdout.count("step") + 25)
        first.process.terminate()
    with scene.resume() as last:
        pass
    assert last.status == 0 and scene.expected.endswith(last.stdout) and "step 5:" not in last.stdout, last
    assert unchanged.files_in(scene.work) == unchanged.files_in(scene.plain)


def test_spawned_processes_are_moved_suspended_and_resumed(tmp_path):
    scene = Scene(tmp_path, 400, 5000, "workers", "visitors", layout=unchanged.ROOM_FOR_SPAWNS)
    with scene.start() as first:
        first.wait_for_output("step 15:")
        client = unchanged.client_of(first)
        client.text("drain", "node1", "--evacuate")
        first.wait_for_output("step", first.stdout.count("step") + 15)
        client.text("suspend", "unchanged", "--to", scene.saved)
    with scene.resume("--virtual-nodes", 3, "--oversubscribe") as last:
        pass
    scene.check(first, last)


def test_a_changed_program_and_missing_input_are_refused(tmp_path):
    scene = Scene(tmp_path, 300, 5000, "input")
    program = scene.command[0] = shutil.copy(unchanged.PROGRAM, tmp_path)
    first = suspend_by_signal(scene, scene.start)
    refused = jobs.mpiexec("--resume", scene.saved)
    assert refused.status == 1 and "give it the same input again" in refused.stderr, refused
    size = os.path.getsize(program)
    os.truncate(program, size + 1)
    with scene.resume() as refused:
        pass
    assert refused.status == 1 and f"{program} has changed" in refused.stderr, refused
    os.truncate(program, size)
    with scene.resume() as last:
        pass
    scene.check(first, last)


def nodes_of(client):
    return [rank["node"] for rank in client.json("ranks")]


def test_evacuate_and_rebalance_use_no_restart(tmp_path):
    scene = Scene(tmp_path, 600, 5000, "files", "windows")
    with scene.start("--max-restarts", 0) as job:
        job.wait_for_output("step 5:")
        client = unchanged.client_of(job)
        client.text("drain", "node1", "--evacuate")
        assert nodes_of(client) == ["node0"] * 4
        assert "stays on node0" in client.refusal("drain", "node0", "--evacuate")
        client.text("resume", "node0", "node1")
        client.text("rebalance")
        assert nodes_of(client) == ["node0", "node0", "node1", "node1"]
    scene.check(job)


def test_a_job_that_cannot_move_is_named_and_goes_on(tmp_path):
    scene = Scene(tmp_path, 200, 5000, "socket")
    with scene.start() as job:
        job.wait_for_output("step 1:")
        assert "stays on node1: rank 3 has a socket" in unchanged.client_of(job).refusal("drain", "node1", "--evacuate")
        assert "a socket" in unchanged.client_of(job).refusal("suspend", "unchanged", "--to", scene.saved)
    scene.check(job)
    assert not [*scene.saved.glob(".undo")]


def test_on_a_standing_cluster_and_from_there_to_private_daemons(tmp_path):
    scene = Scene(tmp_path, 300, 10000, "files", "windows", "input")
    with Cluster(4, slots=2) as cluster:
        client = holdfast.Client(socket=cluster[0].socket)
        with scene.run("-n", 4, "--host", "node1:2,node2:2,node3:2,node0:2", "--on-failure", "rollback", *scene.command,
                       env=cluster[0].env) as first:
            first.wait_for_output("step 5:")
            client.text("snapshot")
            first.wait_for_output("step", first.stdout.count("step") + 10)
            cluster[2].kill()
            first.wait_for_output("step", first.stdout.count("step") + 20)
            client.text("drain", "node1", "--evacuate")
            assert sorted(nodes_of(client)) == ["node0", "node0", "node3", "node3"]
            client.text("suspend", "unchanged", "--to", scene.saved)
        assert client.run("wait", "unchanged").returncode == first.status == SUSPENDED, first
        assert client.text("logs", "unchanged") == first.stdout
        with scene.run("--resume", scene.saved, "--suspend-on", "TERM", env=cluster[0].env) as second:
            second.wait_for_output("step", 10)
            second.process.terminate()
    with scene.resume() as last:
        pass
    scene.check(first, second, last)


def test_an_evacuated_node_hands_over_its_copies_until_it_is_resumed(tmp_path):
    scene = Scene(tmp_path, 500, 5000, "files", layout=("-n", 2))
    with Cluster(4, slots=1) as cluster:
        client = holdfast.Client(socket=cluster[0].socket)
        with scene.run("-n", 2, "--host", "node0:2,node1,node2,node3", "--oversubscribe", "--on-failure", "rollback",
                       *scene.command, env=cluster[0].env) as job:
            job.wait_for_output("step 5:")
            client.text("snapshot")
            [holder] = client.json("jobs")[0]["checkpoint_nodes"]
            client.text("drain", holder, "--evacuate")
            [other] = client.json("jobs")[0]["checkpoint_nodes"]
            assert other != holder
            client.text("resume", holder)
            jobs.wait_until(lambda: holder in client.json("jobs")[0]["checkpoint_nodes"], "the node to count again")
    scene.check(job)
