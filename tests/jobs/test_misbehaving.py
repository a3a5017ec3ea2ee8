"""Clients and ranks that break the rules harm no one else."""

import os
import sys
from pathlib import Path

import pytest

from support import control, jobs
from support.standing import Cluster
from support.submitting import IDLE, ask, detach, run, start

ROGUE = Path(__file__).with_name("rogue.py")


@pytest.fixture(scope="module")
def cluster():
    with Cluster(2, slots=8) as made:
        made.bystander = detach(made[0], "--ppn", 1, *IDLE)
        # Opened now, so that their ten seconds pass during the other tests.
        made.silent, made.stuck = control.Client(made[1].socket), control.Client(made[1].socket)
        made.stuck.socket.sendall(b"\x10\0\0\0\x01")
        with made.silent, made.stuck:
            yield made


def check_unharmed(cluster):
    job = run(cluster[0], "--ppn", 1, jobs.program("mpi/process/churn"), 1)
    assert job.status == 0 and not ask(cluster[1], "events", cluster.bystander), job
    assert all("is down" not in daemon.log for daemon in cluster.daemons)


@pytest.mark.parametrize("sent", [b"\xff\xff\xff\x7f", b"\x10\0\0\0" + b"\xff" * 16, b"GET / HTTP/1.0\r\n\r\n"])
def test_a_bad_frame_drops_its_client(cluster, sent):
    before = cluster[0].log.count("malformed or oversized")
    with control.Client(cluster[0].socket) as client:
        client.socket.sendall(sent)
        assert client.receive_fields() is None
    cluster[0].wait_for("malformed or oversized", before + 1)
    check_unharmed(cluster)


@pytest.mark.parametrize("sent, cause", [
    (control.request("wait", {}, version=2), "speaks version 2 .* daemon version 1"),
    (control.frame({1: 1, 999: {}}), "does not serve that request"),
    (control.request("shutdown", {}), "does not serve that request"),
    (control.request("submit", {}), "from 1 to"), (control.request("submit", {1: {4: 1}}), "has no name"),
    (control.request("submit", {1: {1: "true", 4: 1}, 7: 1}), "daemon of its own"),
    (control.request("submit", {1: {1: "true", 4: 1}, 10: "relative"}), "absolute path"),
    (control.request("submit", {1: [{1: "true", 4: 1 << 31}] * 2}), "from 1 to"),
    (control.request("submit", {1: {1: "true", 4: 1 << 24}, 21: 1}), "not enough free slots"),
    (control.request("logs", {1: control.Fixed(5)}), "there is no job 5")], ids=range(10))
def test_a_bad_request_is_refused_and_the_connection_goes_on(cluster, sent, cause):
    with control.Client(cluster[1].socket) as client:
        client.socket.sendall(sent)
        with pytest.raises(control.Refused, match=cause):
            client.receive()
        assert client.has(cluster.bystander)
    if "version" in cause:
        cluster[1].wait_for("speaks version 2")


def test_a_client_that_does_not_read_is_dropped(cluster):
    job = detach(cluster[0], "-n", 1, "sh", "-c", "yes 0123456789abcde | head -c 4000000")
    with control.Client(cluster[0].socket) as client:
        client.wait(job)
        for _ in range(10):
            client.send("logs", {1: control.Fixed(job)})
        cluster[0].wait_for("does not read its replies")
    check_unharmed(cluster)


@pytest.mark.parametrize("way, cause", [
    ("garbage", "malformed message"), ("oversized", "malformed message"), ("long reason", "oversized request"),
    ("strange group", "malformed contribution"), ("agreements", "agreements in progress"),
    ("doorbells", "jammed the doorbells"), ("half a request", None), ("revokes", None)])
def test_a_rogue_rank_harms_only_its_job(cluster, way, cause):
    with start(cluster[0], "--ppn", 1, sys.executable, "-B", ROGUE, way) as job:
        job.wait_for_output("misbehaving")
        check_unharmed(cluster)
        if not cause:
            job.process.terminate()
        assert job.wait().status and (cause or "") in job.stderr, job


def test_a_job_whose_output_is_not_read_holds_up_no_other(cluster):
    reader, writer = os.pipe()
    with start(cluster[0], "--ppn", 1, "yes", stdout=writer) as job:
        os.read(reader, 1)
        check_unharmed(cluster)
        os.close(reader)
        assert job.wait().status == 141, job
    os.close(writer)


def test_a_client_that_stalls_is_dropped(cluster):
    assert cluster.silent.receive_fields() is None and cluster.stuck.receive_fields() is None
    cluster[1].wait_for("stalled before the end of a request", 2)
    check_unharmed(cluster)
