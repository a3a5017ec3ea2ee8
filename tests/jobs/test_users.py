"""A root daemon serves several users. Each rule is tried as the wrong one. No account is needed for a user id."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import control, holdfast, jobs, standing
from support.submitting import ask, job_id, wait_for_log

ALICE, BOB, STAFF = 61001, 61002, 61010


def can_change_user():
    try:
        return not os.geteuid() and not subprocess.run(["true"], user=ALICE, group=ALICE, extra_groups=[]).returncode
    except OSError:
        return False


pytestmark = pytest.mark.skipif(not can_change_user(), reason="only root can act as other users")


@pytest.fixture(scope="module")
def cluster():
    """With copies of the programs, since the build may be where only root can go."""
    with standing.Cluster(2) as made:
        for source in (jobs.MPIEXEC, holdfast.HOLDFAST, standing.HOLDFASTD, jobs.BUILD / "lib" / "libmpi_abi.so.1",
                       jobs.program("faults/checkpoint/holder"), jobs.program("mpi/process/partner")):
            os.chmod(shutil.copy(source, made.folder), 0o755)
        for user in ALICE, BOB:
            (made.folder / str(user)).mkdir(0o755)
            os.chown(made.folder / str(user), user, user)
        yield made


def start_as(user, cluster, *words, program="mpiexec", groups=(), socket=None, **options):
    env = {"HOLDFAST_SOCKET": str(socket or cluster[1].socket), "LD_LIBRARY_PATH": str(cluster.folder),
           "PATH": f"{cluster.folder}:/usr/bin:/bin", **options.pop("env", {})}
    return jobs.Job([cluster.folder / program, *words], env=env, user=user, group=user, extra_groups=list(groups),
                    **{"cwd": cluster.folder / str(user), **options})


def run_as(user, cluster, *words, **options):
    with start_as(user, cluster, *words, **options) as job:
        return job.wait()


@pytest.fixture(scope="module")
def alices(cluster):
    """A job with a window, a checkpoint, output, an event and a secret in its environment."""
    script = "echo pid $$; [ $HOLDFAST_RANK = 1 ] || [ $HOLDFAST_RESTARTS = 1 ] || kill $$; exec holder"
    with start_as(ALICE, cluster, "--detach", "--ppn", 1, "--on-failure", "restart", "--checkpoint-dir", "saved", "sh",
                  "-c", script, env={"SECRET": "hers"}) as submission:
        job = job_id(submission)
        wait_for_log(cluster[0], job, "holding", 2)
        yield job
        assert ask(cluster[0], "cancel", job, uid=ALICE) == 137


def test_a_job_runs_as_its_user_with_that_users_groups(cluster):
    script = "grep -E '^(Uid|Gid|Groups|CapEff|CapPrm)' /proc/self/status | xargs >/dev/stdout"
    job = run_as(ALICE, cluster, "--ppn", 1, "sh", "-c", script, groups=[STAFF])
    ids = f" {ALICE}" * 4
    assert job.stdout == f"Uid:{ids} Gid:{ids} Groups: {STAFF} CapPrm: {0:016} CapEff: {0:016}\n" * 2, job


def test_directories_and_programs_are_opened_as_the_user(cluster):
    closed = cluster.folder / "closed"
    closed.mkdir(0o770)
    os.chown(closed, 0, STAFF)
    shutil.copy("/bin/true", closed)
    job = run_as(BOB, cluster, "-n", 1, "--wdir", closed, "true")
    assert job.status == 1 and "Permission denied" in job.stderr, job
    job = run_as(BOB, cluster, "-n", 1, closed / "true")
    assert job.status == 126 and "Permission denied" in job.stderr, job
    assert run_as(BOB, cluster, "-n", 1, "--wdir", closed, closed / "true", groups=[STAFF]).status == 0


def test_output_is_written_as_the_user(cluster):
    home, roots = cluster.folder / str(BOB), cluster.folder / "only-roots"
    roots.mkdir(0o755)
    with start_as(BOB, cluster, "--detach", "-n", 1, "echo", "his") as submission:
        assert ask(cluster[0], "wait", job := job_id(submission)) == 0
    status = (home / f"holdfast-{job:x}.log").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (BOB, BOB, 0o600)
    refused = run_as(BOB, cluster, "--detach", "--output", roots / "out", "true")
    assert refused.status == 1 and "Permission denied" in refused.stderr, refused

    # The default file is only warned of, so here the daemon is the one to be refused.
    with start_as(BOB, cluster, "--detach", "-n", 1, "echo", "his", cwd=roots) as warned:
        assert warned.wait().status == 0 and "Permission denied; only its last 4 MiB" in warned.stderr, warned
        log = ask(cluster[0], "logs", int(warned.stdout, 16), follow=True)
    assert "his\n" in log and "on node1: Permission denied" in log and not list(roots.iterdir()), log


def test_a_root_daemon_does_not_lift_a_users_limits(cluster):
    def confine():
        resource.setrlimit(resource.RLIMIT_CPU, (500, 600))

    job = run_as(BOB, cluster, "--ppn", 1, "sh", "-c", "echo $(ulimit -St) $(ulimit -Ht)", preexec_fn=confine)
    assert job.stdout == "500 600\n" * 2, job


def test_checkpoints_are_written_as_the_user(cluster, alices):
    saved = cluster.folder / str(ALICE) / "saved"
    [part] = jobs.wait_until(lambda: list(saved.glob("*/1-" + "?" * 16 + "/1")), "the version on disk")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in saved.rglob("*")} == {(ALICE, ALICE)}
    job = run_as(BOB, cluster, "-n", 1, "cat", part)
    assert job.status == 1 and "Permission denied" in job.stderr, job

    # Bob's directory leads to one that only root may write in.
    roots, bobs = cluster.folder / "roots", cluster.folder / str(BOB) / "saved"
    roots.mkdir(0o755)
    bobs.mkdir()
    os.chown(bobs, BOB, BOB)
    (bobs / part.parents[1].name).symlink_to(roots)
    with start_as(BOB, cluster, "-n", 1, "--checkpoint-dir", bobs, "holder") as job:
        jobs.wait_until(lambda: job.status is not None or "Permission denied; that version" in job.stderr, "a warning")
        assert job.status is None and not list(roots.iterdir()), job
        job.process.terminate()
        job.wait()


@pytest.mark.parametrize("kind, body", [
    ("signal", {2: 9}), ("signal", {2: 9, 3: 1}), ("signal", {2: 9, 4: 0}), ("logs", {}), ("logs", {2: 1}),
    ("wait", {}), ("events", {}), ("attach", {}), ("input", {2: "x"}), ("output_taken", {}), ("find", {})], ids=str)
def test_another_user_can_do_nothing_to_a_job(cluster, alices, kind, body):
    with pytest.raises(control.Refused, match="permission denied"):
        ask(cluster[0], "ask", kind, {1: control.Fixed(alices), **body}, "done", uid=BOB)


def test_only_the_owner_and_root_see_a_jobs_events(cluster, alices):
    for user in 0, ALICE, BOB:
        texts = " ".join(text for _, text in ask(cluster[1], "events", uid=user))
        assert "joined" in texts and ("was killed by signal 15" in texts) == (user != BOB), texts


def test_another_user_cannot_reach_a_ranks_memory_or_environment(cluster, alices):
    pid = ask(cluster[0], "logs", alices, uid=ALICE).rpartition("pid ")[2].split()[0]
    fds = list(Path(f"/proc/{cluster[0].job.process.pid}/fd").iterdir())
    parts = [fd for fd in fds if fd.exists() and "holdfast-checkpoint" in os.readlink(fd)]
    for command in f"cat /proc/{pid}/environ", f"ls -L /proc/{pid}/map_files/", f"cat {parts[0]}", f"kill -0 {pid}":
        job = run_as(BOB, cluster, "-n", 1, "sh", "-c", command)
        assert job.status and not job.stdout and "hers" not in job.stderr, job
    assert "SECRET=hers" in run_as(ALICE, cluster, "-n", 1, "cat", f"/proc/{pid}/environ").stdout


def test_another_user_cannot_pose_as_a_rank(cluster):
    with start_as(ALICE, cluster, "-n", 1, "sh", "-c", "echo $HOLDFAST_PROCESS; exec sleep 1000") as waiting:
        waiting.wait_for_output("\n")
        env = {"HOLDFAST_PROCESS": waiting.stdout.strip()}
        job = run_as(BOB, cluster, program="holder", env=env)
        assert job.status and "belongs to another user" in job.stderr, job
        with start_as(ALICE, cluster, program="holder", env=env) as own:
            own.wait_for_output("holding")
            waiting.process.send_signal(signal.SIGTERM)
            waiting.wait()


def test_another_user_cannot_connect_to_a_job_or_see_its_names(cluster):
    with start_as(ALICE, cluster, "-n", 1, "partner", "serve", 1) as server:
        server.wait_for_output("\n")
        job = run_as(BOB, cluster, "-n", 1, "partner", "knock", server.stdout.split()[0])
        assert job.status and "is not running, or belongs to another user" in job.stderr, job
        assert run_as(ALICE, cluster, "-n", 1, "partner", "visit").status == 0 == server.wait().status, server


def test_a_daemon_without_root_serves_only_its_own_user(cluster):
    home = cluster.folder / str(ALICE)
    os.chown(standing.write_key(home / "key"), ALICE, ALICE)
    options = ["--name", "own", "--listen", f"{cluster[0].address}:{standing.PORT + 1}", "--key", "key",
               "--socket", home / "socket", "--state-dir", home / "state", "--slots", 1]
    with start_as(ALICE, cluster, *options, program="holdfastd") as daemon:
        jobs.wait_until(lambda: daemon.status is not None or standing.RUNNING in daemon.stderr, "the daemon")
        assert run_as(ALICE, cluster, "id", "-u", socket=home / "socket").stdout == f"{ALICE}\n", daemon
        for user in BOB, 0:
            job = run_as(user, cluster, "id", "-u", socket=home / "socket", cwd="/")
            assert job.status == 1 and f"serves only user {ALICE}" in job.stderr and not job.stdout, job


def test_a_private_daemon_serves_only_its_own_user():
    with jobs.Job([jobs.MPIEXEC, "-n", 1, "sh", "-c", "echo $HOLDFAST_PROCESS; exec sleep 1000"]) as job:
        job.wait_for_output("\n")
        number, _, socket = job.stdout.strip().split(":", 2)
        with control.Client(socket, BOB) as client, pytest.raises(control.Refused, match="serves only user 0"):
            client.logs(int(number, 16))


def test_the_administrator_bounds_users_and_keeps_some_rights(cluster):
    with standing.Cluster(1, options=["--max-slots-per-user", 2, "--oversubscribe", "root"]) as bounded:
        def run_there(user, *words):
            return run_as(user, cluster, *words, socket=bounded[0].socket)

        for words, cause in [(["--priority", 1], "only root"), (["--oversubscribe"], "only root"),
                             (["-n", 3], "most 2")]:
            job = run_there(ALICE, *words, "true")
            assert job.status == 1 and cause in job.stderr, job
        # Without the marker, the ranks outlive the clean-up after their mpiexec.
        first, second = (job_id(run_there(ALICE, "--queue", "--detach", "-x", f"{jobs.MARKER}=", "-n", 2, *command))
                         for command in (["sleep", 1000], ["true"]))
        client = holdfast.Client(socket=bounded[0].socket)
        client.until(lambda rows: [row["running"] for row in rows] == [2, 0], "jobs")
        assert "its user has 2 slots" in client.json("jobs")[1]["reason"]
        assert run_there(BOB, "-n", 2, "true").status == 0
        for words in ["upgrade"], ["kill", f"{second:x}"]:
            job = run_as(BOB, cluster, *words, program="holdfast", socket=bounded[0].socket)
            assert job.status == 1 and "permission denied" in job.stderr, job
        ask(bounded[0], "cancel", first)
        assert ask(bounded[0], "wait", second) == 0
