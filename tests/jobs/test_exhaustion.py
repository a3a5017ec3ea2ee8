"""A daemon that runs out of memory, descriptors or disk refuses what is new, and the jobs that run go on."""

import contextlib
import re
import resource
import socket
import sys
from pathlib import Path

import pytest

from support import control, holdfast, jobs, workload
from support.standing import PORT, Cluster
from support.submitting import run, start

MIB = 1 << 20
ROGUE = [sys.executable, "-B", Path(__file__).with_name("rogue.py")]
FILES = 256
needs_plain_heap = pytest.mark.skipif(jobs.is_sanitized(), reason="AddressSanitizer cannot run out of memory and go on")


def limit(daemon, kind, value):
    pid = daemon.job.process.pid
    resource.prlimit(pid, kind, (value, resource.prlimit(pid, kind)[1]))


def leave_memory(daemon, size):
    used_kib = re.search(r"VmData:\s*(\d+)", Path(f"/proc/{daemon.job.process.pid}/status").read_text())[1]
    limit(daemon, resource.RLIMIT_DATA, int(used_kib) * 1024 + size)


def open_files(daemon):
    return len(list(Path(f"/proc/{daemon.job.process.pid}/fd").iterdir()))


def run_on_both(cluster):
    return run(cluster[0], "--host", "node0,node1", jobs.program("mpi/process/churn"), 1)


@contextlib.contextmanager
def bystander(cluster):
    """A job that keeps agreeing on node0 and node1, and must lose no rank."""
    with start(cluster[0], "--host", "node0,node1", workload.PROGRAM, "until=stop", "pause=20000",
               cwd=cluster.folder) as job:
        job.wait_for_output("runs among 2", 2)
        yield
        (cluster.folder / "stop").touch()
        assert job.wait().status == 0 and workload.finishers(job.stdout) == [0, 1] and not job.stderr, job


@pytest.fixture
def cluster():
    with Cluster(2, slots=8) as made, bystander(made):
        yield made


@pytest.fixture
def lean_heap(monkeypatch):
    """The heap gives back what is freed, which a lower limit can then take away."""
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(MIB // 8))


@needs_plain_heap
def test_without_memory_new_jobs_are_refused(lean_heap, cluster):
    leave_memory(cluster[1], -8 * MIB)
    job = run(cluster[1], "-n", 1, "true")
    assert job.status == 1 and "the daemon on node1 is short of memory" in job.stderr, job
    cluster[1].wait_for("is short of memory, and refuses new work")
    job = run_on_both(cluster)
    assert job.status == 1 and "cannot start a process on node1: Cannot allocate memory" in job.stderr, job
    assert len(holdfast.Client(socket=cluster[1].socket).json("jobs")) == 2
    leave_memory(cluster[1], 64 * MIB)
    cluster[1].wait_for("has enough memory again")
    assert run_on_both(cluster).status == 0


@needs_plain_heap
def test_a_request_that_there_is_no_memory_for_is_refused(cluster):
    leave_memory(cluster[1], 12 * MIB)
    long, swelling = {1: {1: "true", 2: "A=" + "a" * 7 * MIB, 4: 1}}, {1: [{}] * 40000}
    for spec in long, swelling:
        with control.Client(cluster[1].socket) as client, pytest.raises(control.Refused, match="has no memory for"):
            client.ask("submit", spec, "accepted")
    job = run(cluster[1], "-n", 1, "true", *["a" * 100000] * 10)
    assert job.status == 1 and "has no memory for" in job.stderr, job
    assert run_on_both(cluster).status == 0 and "is short of memory" not in cluster[1].log


@needs_plain_heap
def test_a_job_that_fills_a_daemon_is_ended_and_forgotten(cluster):
    leave_memory(cluster[1], 12 * MIB)
    job = run(cluster[0], "--host", "node0", "-n", 2, *ROGUE, "large names")
    assert job.status == 1 and "its record keeps growing, and the daemon on node1 is short" in job.stderr, job
    cluster[1].wait_for("has enough memory again")
    assert run_on_both(cluster).status == 0


@needs_plain_heap
def test_a_daemon_that_has_spent_its_reserve_says_so_and_exits(lean_heap):
    with Cluster(2) as cluster:
        leave_memory(cluster[1], -129 * MIB)
        with start(cluster[0], "--host", "node0", "-n", 2, *ROGUE, "large names"):
            assert cluster[1].job.wait().status == 1 and "its reserve is spent" in cluster[1].log
        cluster[0].wait_for("node node1 is down")


@needs_plain_heap
def test_a_daemon_starts_with_the_least_memory_that_the_manual_names_and_refuses_much_less():
    with Cluster(1, start=False) as cluster:
        job = cluster[0].start(prefix=["prlimit", f"--data={140 * MIB}"]).job.wait()
        assert job.status == 1 and "too little memory to start" in job.stderr, job
        cluster[0].start(prefix=["prlimit", f"--data={256 * MIB}", f"--as={1024 * MIB}"]).wait_until_running()
        assert run(cluster[0], "-n", 1, jobs.program("mpi/process/churn"), 1).status == 0


def test_without_descriptors_new_work_is_refused_and_daemons_still_meet():
    with Cluster(3) as cluster, bystander(cluster), contextlib.ExitStack() as held:
        daemon = cluster[1]
        limit(daemon, resource.RLIMIT_NOFILE, FILES)
        job = run(cluster[0], "--host", "node1", "--oversubscribe", "-n", FILES // 2, "sleep", 1000)
        assert job.status == 1 and "cannot start a process on node1: Too many open files" in job.stderr, job
        for _ in range(FILES):
            held.enter_context(control.Client(daemon.socket))
            held.enter_context(socket.create_connection((daemon.address, PORT)))
        daemon.wait_for("refuses connections: too many open files")
        cluster[2].stop().start(join=[daemon]).wait_until_running()
        holdfast.Client(socket=cluster[2].socket).text("drain", "node2", "--reason", "a reason to save")
        jobs.wait_until(lambda: b"a reason to save" in (daemon.state / "cluster").read_bytes(), "the state to be saved")
        held.close()
        jobs.wait_until(lambda: open_files(daemon) < FILES // 2, "the connections to close")
        assert run_on_both(cluster).status == 0 and "cannot save" not in daemon.log


def test_descriptors_that_a_rank_passes_unasked_are_not_kept(cluster):
    def copies():
        links = []
        for fd in Path(f"/proc/{cluster[0].job.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(fd.readlink().name)
        return links.count("memfd:unasked (deleted)")

    with start(cluster[0], "--host", "node0", "-n", 1, *ROGUE, "descriptors") as job:
        job.wait_for_output("passed")
        jobs.wait_until(lambda: copies() == 2, "all but two to be closed", 30)


@pytest.mark.parametrize("ranks", [64, 100])
def test_a_private_daemon_without_descriptors_ends_its_job_with_the_cause(ranks):
    job = jobs.run("prlimit", f"--nofile={FILES}", jobs.MPIEXEC, "-n", ranks, workload.PROGRAM, "rounds=1")
    assert job.status and "too many open files" in job.stderr.lower(), job


def test_on_a_full_disk_the_last_state_stays_and_the_next_is_saved_later():
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)
    with Cluster(1, start=False) as cluster:
        daemon, admin = cluster[0], holdfast.Client(socket=cluster[0].socket)
        daemon.state.mkdir()
        daemon.start(prefix=jobs.with_small_disk(daemon.state, "256k")).wait_until_running()
        disk = Path(f"/proc/{daemon.job.process.pid}/root{daemon.state}")
        jobs.wait_until((disk / "cluster").exists, "the state to be saved")
        saved = (disk / "cluster").read_bytes()
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(MIB))
        admin.text("drain", "node0", "--reason", "a reason to save")
        daemon.wait_for("No space left on device")
        assert (disk / "cluster").read_bytes() == saved and admin.json("nodes")[0]["state"] == "drained"
        (disk / "filler").unlink()
        jobs.wait_until(lambda: b"a reason to save" in (disk / "cluster").read_bytes(), "the state to be saved")
