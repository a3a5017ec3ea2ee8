"""`holdfast rekey` changes the key under running jobs, whichever daemon dies meanwhile."""

import contextlib
import os
import shutil

import pytest

from support import holdfast, jobs
from support.standing import Cluster, write_key
from support.submitting import IDLE, WHERE, detach, places, run


@contextlib.contextmanager
def own_keys(**options):
    """A cluster whose daemons each have a key file. `options` are for starting the last."""
    with Cluster(3, slots=2, start=False) as cluster:
        for daemon in cluster.daemons:
            daemon.key = cluster.folder / f"{daemon.name}.key"
            shutil.copy(cluster.key, daemon.key)
            daemon.start("--key", daemon.key, **options if daemon.index == 2 else {})
        cluster.wait_until_formed()
        yield cluster, holdfast.Client(socket=cluster[0].socket), write_key(cluster.folder / "new")


def test_jobs_run_on_and_the_old_key_no_longer_works():
    with own_keys() as (cluster, client, new):
        detach(cluster[0], "-n", 2, "--map-by", "node", *IDLE)
        client.text("rekey", new)
        assert [daemon.key.read_text() for daemon in cluster.daemons] == [new.read_text()] * 3
        assert not list(cluster.folder.glob("*.key.*"))
        cluster[2].stop().start().wait_for("key")
        assert client.json("nodes")[2]["state"] == "down"
        cluster[2].stop().start("--key", cluster[2].key).wait_until_running()
        assert places(run(cluster[2], "sh", "-c", WHERE).stdout) == "0122"
        assert client.json("jobs")[0]["running"] == 2


@pytest.mark.skipif(b"HF_CRASH_AT" not in (jobs.BUILD / "bin" / "holdfastd").read_bytes(), reason="no crash points")
@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_daemon_that_dies_at_any_step_comes_back(step, tmp_path):
    crash = {"HF_CRASH_AT": f"rekey.written {step} rekey.written", "HF_CRASH_FOLDER": str(tmp_path)}
    with own_keys(env=crash) as (cluster, client, new):
        client.text("rekey", new)
        assert os.path.exists(tmp_path / "crashed.0")
        cluster[2].job.wait()
        cluster[2].start("--key", cluster[2].key).wait_until_running()
        client.until(lambda nodes: nodes[2]["state"] == "up", "nodes")
        client.text("rekey", new)
        assert cluster[2].key.read_text() == new.read_text() and not list(cluster.folder.glob("*.key.*"))


def test_a_node_that_cannot_store_the_key_stops_the_change():
    with own_keys() as (cluster, client, new):
        obstacle = cluster.folder / "node1.key.new"
        obstacle.mkdir()
        assert "on node1: cannot replace" in client.refusal("rekey", new)
        assert cluster[0].key.read_text() == cluster.key.read_text()
        obstacle.rmdir()
        cluster[1].stop().start("--key", cluster[1].key).wait_until_running()
        assert "finish that first" in client.refusal("rekey", write_key(cluster.folder / "third"))
        jobs.wait_until(lambda: not client.run("rekey", new).returncode, "the refused step to end on all nodes")
        assert cluster[1].key.read_text() == new.read_text()
