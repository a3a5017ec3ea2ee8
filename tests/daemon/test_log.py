"""What daemons log, what `mpiexec -v` shows, and that neither can hold a daemon up."""

import contextlib
import os
import pty
import re
import socket
import tty

import pytest

from support import holdfast, jobs
from support.standing import HOLDFASTD, Cluster

FAILS_ONCE = ["sh", "-c", '[ "$HOLDFAST_RESTARTS$HOLDFAST_RANK" != 01 ] || kill -9 $$']


def run_a_job(cluster, *options):
    job = jobs.mpiexec(*options, "--job-name", "my\033job", "--host", "node0,node1", "--on-failure", "restart",
                       *FAILS_ONCE, env=cluster[0].env)
    assert job.status == 0, job
    return job


def test_every_daemon_logs_a_job_from_start_to_end_and_a_newcomer_does_not():
    with Cluster(3) as cluster:
        cluster[2].stop()
        run_a_job(cluster)
        client = holdfast.Client(socket=cluster[2].start().wait_until_running().socket)
        job = client.until(lambda listed: listed and listed[0]["state"] == "finished", "jobs")[0]["id"]
        about = f'name "my\\?job", user {os.getuid()}, 2 ranks'
        for daemon in cluster[0], cluster[1]:
            lines = re.findall(f"^holdfastd on {daemon.name}: job {job}(.*\n)", daemon.wait_for("ended").log, re.M)
            assert re.fullmatch(f" started: {about}\n: rank 1 on node1 was killed by signal 9 .*restarting the job.*\n"
                                rf": the job restarted \(restart 1\)\n ended: {about}, status 0, time \d.*s\n",
                                "".join(lines)), daemon.log
        assert job not in cluster[2].stop().log


@pytest.mark.parametrize("level", range(4))
def test_each_level_adds_to_the_one_before(level):
    marks = ["dropped a connection", "was killed by signal 9", "started: name", "runs rank 1 on node1"]
    with Cluster(2, start=False) as cluster:
        cluster[0].start()
        daemon = cluster[1].start("--log-level", ["error", "Warning", "info", "DEBUG"][level])
        holdfast.Client(socket=cluster[0].wait_until_running().socket).until(lambda nodes: len(nodes) == 2, "nodes")
        run_a_job(cluster)
        with socket.create_connection((daemon.address, 7477)) as stranger:
            stranger.sendall(b"no greeting that TLS knows\n")
            daemon.wait_for(marks[0])
        assert [mark for mark in marks if mark in daemon.stop().log] == marks[:level + 1], daemon.log


def test_a_wrong_level_is_refused():
    job = jobs.run(HOLDFASTD, "--log-level", "loud")
    assert job.status == 2 and "--log-level must be error, warning, info or debug, not 'loud'" in job.stderr, job


def full_ends(kind):
    """The reader's and the writer's."""
    if kind == "socket":
        reader, writer = (end.detach() for end in socket.socketpair())
    else:
        reader, writer = pty.openpty() if kind == "terminal" else os.pipe()
    if kind == "terminal":
        tty.setraw(writer)
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 512)
    os.set_blocking(writer, kind != "nonblocking pipe")
    os.set_blocking(reader, False)
    return reader, writer


def start_logging_to(cluster, writer):
    client = holdfast.Client(socket=cluster[0].start(join=False, stderr=writer).socket)
    jobs.wait_until(lambda: cluster[0].socket.exists() and client.run("nodes").returncode == 0, "an answer", 30)
    client.until(lambda status: status["state"] == "running", "status")
    return client


@pytest.mark.parametrize("kind", ["pipe", "nonblocking pipe", "socket", "terminal"])
def test_a_log_that_no_one_reads_holds_nothing_up_and_counts_what_it_drops(kind):
    reader, writer = full_ends(kind)
    with Cluster(1, start=False) as cluster, open(reader, "rb", 0) as log, open(writer, "wb", 0):
        client = start_logging_to(cluster, writer)
        # Each new reason is one line, and together they are more than the daemon keeps.
        count = 600 if kind == "pipe" else 3
        for number in range(count):
            client.text("drain", "node0", "--reason", f"{number} ".ljust(1000, "x"))
        text = ""

        def drains_accounted_for():
            nonlocal text
            text += (log.read(1 << 20) or b"").decode()
            return text.count("is drained") + sum(map(int, re.findall(r"dropped (\d+) lines of this log", text)))

        jobs.wait_until(lambda: drains_accounted_for() == count, lambda: f"the log, which ends in {text[-300:]}", 30)
        kept = re.findall(r"is drained: (\d+)", text)
        assert kept == [str(number) for number in range(len(kept))] and (len(kept) < count) == (kind == "pipe")


def test_a_daemon_stops_although_its_log_is_full():
    reader, writer = full_ends("pipe")
    with Cluster(1, start=False) as cluster, open(reader, "rb"), open(writer, "wb"):
        start_logging_to(cluster, writer)
        assert cluster[0].stop().job.status == 0


@pytest.mark.parametrize("standing", [False, True])
def test_mpiexec_says_more_with_each_v(standing):
    with Cluster(2) if standing else contextlib.nullcontext() as cluster:
        def errors(*options):
            where = ["--host", "node0:2,node1"] if standing else ["--virtual-nodes", 2, "-n", 3]
            job = jobs.mpiexec(*options, *where, "true", env=cluster[0].env if standing else None)
            assert job.status == 0 and not job.stdout, job
            return job.stderr

        assert errors() == ""
        once, twice = errors("-v"), errors("-v", "--verbose")
    daemons = ["using the standing cluster at"] if standing else ["daemon on each of node0, node1", "node1: started"]
    for line in *daemons, 'started: name "true"', "ranks 0-1 on node0", "rank 2 on node1", "3 ranks, status 0, time":
        assert line in once and line in twice, (once, twice)
    assert "exit with status 0" not in once and twice.count("exit with status 0") == 3, (once, twice)
