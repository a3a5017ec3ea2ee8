"""The queue of a standing cluster: its order, backfilling, preemption, and what outlives the daemons."""

import re
import signal
from pathlib import Path

import pytest

from support import holdfast, jobs
from support.standing import Cluster
from support.submitting import IDLE, detach, run, start
from support.unchanged import Scene, needs_snapshots


def client_of(daemon):
    return holdfast.Client(socket=daemon.socket)


def queue(daemon, *words, **options):
    return f"{detach(daemon, '--queue', *words, **options):x}"


def listed(client, job, command="jobs", **wanted):
    """Waits until the job is listed with these values, and returns its row."""
    def row_in(rows):
        return next((row for row in rows if row["id"] == job and wanted.items() <= row.items()), None)

    return row_in(client.until(row_in, command))


def appending(cluster, word):
    return "sh", "-c", f'[ "$HOLDFAST_RANK" != 0 ] || echo {word} >>{cluster.folder}/order'


def order(cluster):
    return (cluster.folder / "order").read_text().split()


@pytest.fixture
def cluster():
    with Cluster(3, slots=2) as made:
        yield made


def test_jobs_start_by_priority_and_then_in_turn(cluster):
    client = client_of(cluster[1])
    first = queue(cluster[0], "-n", 6, "--on-failure", "continue", *IDLE)
    listed(client, first, state="running")
    ids = [queue(cluster[2], "-n", 6, "--priority", priority, *appending(cluster, word))
           for word, priority in (("d", -1), ("b", 0), ("c", 0), ("a", 1))]
    assert listed(client, ids[3], state="queued")["reason"] == "it waits for slots"
    assert listed(client, ids[0], state="queued")["reason"] == "other jobs are ahead of it"
    assert client.json("status")["jobs"]["queued"] == 4 and "holdfast_queue_ranks 24\n" in client.text("metrics")
    client.text("kill", first)
    assert client.run("wait", ids[0]).returncode == 0
    assert order(cluster) == list("abcd")
    assert client.table("jobs")[1][3] == listed(client, first, "history")["end"] == "cancelled"


def test_only_a_job_that_delays_no_other_fills_a_gap(cluster):
    client = client_of(cluster[0])
    first = queue(cluster[0], "-n", 4, "--timeout", "1h", *IDLE)
    wide = queue(cluster[0], "-n", 6, "true")
    long = queue(cluster[0], "-n", 2, "--timeout", "2h", "true")
    short = queue(cluster[0], "-n", 2, "--timeout", "10m", "true")
    client.text("wait", short)
    refused = run(cluster[1], "-n", 1, "true")
    assert refused.status == 1 and "kept for a job in the queue" in refused.stderr, refused
    assert run(cluster[1], "-n", 1, "--timeout", 60, "true").status == 0
    client.text("kill", first)
    times = [listed(client, job, "history")["started_ms"] for job in (short, wide, long)]
    assert times == sorted(times)


def test_an_attached_mpiexec_waits_and_its_time_limit_does_not_run(cluster):
    client = client_of(cluster[0])
    first = queue(cluster[0], "-n", 6, "--timeout", 3, *IDLE)
    with start(cluster[2], "--queue", "--timeout", 2.5, "-n", 2, "echo", "ran") as job:
        assert job.wait().status == 0 and job.stdout == "ran\nran\n" and "is in the queue" in job.stderr, job
    assert client.run("wait", first).returncode == 124
    assert listed(client, first, "history")["end"] == "timed_out"


def test_a_job_leaves_the_queue_when_it_is_killed_or_its_mpiexec_goes(cluster):
    client = client_of(cluster[1])
    first = queue(cluster[0], "-n", 6, *IDLE)
    killed = queue(cluster[2], "-n", 1, *appending(cluster, "killed"))
    assert "has not started" in client.refusal("ranks", killed)
    client.text("kill", killed)
    assert client.run("wait", killed).returncode == 128 + signal.SIGTERM
    with start(cluster[2], "--queue", "-n", 1, *appending(cluster, "left")) as job:
        jobs.wait_until(lambda: "in the queue" in job.stderr, "the job to be queued")
        job.process.kill()
    client.until(lambda rows: [row["end"] for row in rows] == ["cancelled"] * 2, "history")
    client.text("kill", first)
    client.text("wait", queue(cluster[0], "-n", 6, *appending(cluster, "last")))
    assert order(cluster) == ["last"]


def test_a_job_that_waits_for_a_drained_node_holds_up_no_other(cluster):
    client = client_of(cluster[0])
    client.text("drain", "node2")
    wide = queue(cluster[0], "-n", 6, "true")
    queue(cluster[0], "-n", 9, "--oversubscribe", "--host", "node2", "true")
    queue(cluster[0], "-n", 100000, "--oversubscribe", "true")
    client.text("wait", queue(cluster[0], "-n", 4, "true"))
    assert "drained or down" in listed(client, wide, state="queued")["reason"]
    client.text("resume", "node2")
    client.text("wait", wide)


@pytest.mark.parametrize("words, cause", [(["-n", 7], "can never have more than 6"), ([], "with -n"),
                                          (["-n", 5, "--exclude", "node1"], "more than 4"),
                                          (["-n", 1, "--exclude", "node9"], "no node called node9")])
def test_a_job_that_could_never_start_is_refused(cluster, words, cause):
    job = run(cluster[1], "--queue", *words, "true")
    assert job.status == 1 and cause in job.stderr, job


@needs_snapshots
def test_a_preempted_job_loses_no_work(cluster, tmp_path):
    scene = Scene(tmp_path, 300, 10000, "files", layout=("-n", 4))
    with scene.run("-n", 4, *scene.command, env=cluster[1].env) as job:
        job.wait_for_output("step 5:")
        urgent = queue(cluster[0], "-n", 6, "--priority", 1, *IDLE)
        client = client_of(cluster[2])
        listed(client, urgent, state="running", running=6)
        assert "preempted" in client.json("jobs")[0]["reason"] and job.status is None
        client.text("kill", urgent)
    scene.check(job)


def test_each_job_runs_once_while_coordinators_die():
    with Cluster(5, slots=1, options=["--quarantine", "never"]) as cluster:
        client, ids = client_of(cluster[4]), []
        for number in range(60):
            ids.append(queue(cluster[4], "-n", 1, "--host", "node4", *appending(cluster, number)))
            if number in (20, 40):
                cluster[number // 20 - 1].kill()
        rows = client.until(lambda rows: len(rows) == len(ids), "history")
        assert {row["end"] for row in rows} == {"succeeded"} and order(cluster) == [str(n) for n in range(60)]
        cluster[0].start().wait_until_running()
        client_of(cluster[0]).until(lambda known: known == rows, "history")


@pytest.mark.skipif(b"HF_CRASH_AT" not in (jobs.BUILD / "bin" / "holdfastd").read_bytes(), reason="no crash points")
@pytest.mark.parametrize("point, last", [("queue.starting", "queue.starting"), ("queue.starting", "link.written"),
                                         ("queue.saved", "queue.saved"), ("job.published", "job.published"),
                                         ("job.published", "link.written")])
def test_a_job_runs_once_if_the_coordinator_dies_while_it_starts(point, last, tmp_path):
    with Cluster(3, start=False) as cluster:
        crash = {"HF_CRASH_AT": f"{point} 1 {last}", "HF_CRASH_FOLDER": str(tmp_path)}
        cluster[0].start(env=crash, join=False).wait_until_running()
        cluster[1].start()
        cluster[2].start()
        cluster.wait_until_formed()
        job = queue(cluster[2], "-n", 2, "--host", "node1,node2", *appending(cluster, "once"))
        assert client_of(cluster[2]).run("wait", job).returncode == 0
        assert (tmp_path / "crashed.0").exists() and order(cluster) == ["once"]


@pytest.mark.skipif(b"HF_CRASH_AT" not in (jobs.BUILD / "bin" / "holdfastd").read_bytes(), reason="no crash points")
@pytest.mark.parametrize("point, runs", [("queue.added", 0), ("queue.on_disk", 1), ("queue.accepted", 1)])
def test_a_job_runs_at_most_once_if_the_daemon_that_takes_it_dies(point, runs, tmp_path):
    with Cluster(3, slots=1, start=False) as cluster:
        for daemon in cluster.daemons:
            daemon.start(env={"HF_CRASH_AT": f"{point} 1 {point}", "HF_CRASH_FOLDER": str(tmp_path)})
        cluster.wait_until_formed()
        # With the submission's marker, the rank would be killed at the end of this block.
        with start(cluster[2], "--queue", "--detach", "-genv", jobs.MARKER, cluster[1].job.marker, "-n", 1, "--host",
                   "node1", *appending(cluster, "once")) as job:
            assert (job.wait().status == 0) == (point == "queue.accepted"), job
        cluster[2].job.wait()
        cluster[2].start().wait_until_running()
        client_of(cluster[2]).text("wait", queue(cluster[2], "-n", 3, *appending(cluster, "last")))
        assert order(cluster) == ["once"] * runs + ["last"]


def test_a_stop_of_the_last_daemon_keeps_the_queue():
    with Cluster(1, slots=1) as cluster:
        client = client_of(cluster[0])
        listed(client, queue(cluster[0], "-n", 1, *IDLE), running=1)
        waiting = queue(cluster[0], "-n", 1, "true")
        cluster[0].stop().start().wait_until_running()
        client.text("wait", waiting)


def test_a_queued_job_keeps_its_checkpoint_directory(cluster, tmp_path):
    queue(cluster[0], "-n", 6, *IDLE)
    queue(cluster[0], "-n", 1, "--checkpoint-dir", tmp_path, "true")
    second = run(cluster[1], "--queue", "-n", 1, "--checkpoint-dir", tmp_path, "true")
    assert second.status and "another job" in second.stderr, second


def test_after_a_power_cut_the_queue_goes_on_and_other_jobs_restart_or_are_lost(cluster):
    client = client_of(cluster[0])
    again = f"[ ! -e {cluster.folder}/cut ] || exit 0; exec sleep 1000"
    done = queue(cluster[0], "-n", 1, "false")
    plain = f"{detach(cluster[1], '-n', 3, *IDLE):x}"
    restarting = f"{detach(cluster[1], '-n', 2, '--on-failure', 'restart', 'sh', '-c', again):x}"
    listed(client, done, "history", end="failed")
    waiting = queue(cluster[0], "-n", 6, *appending(cluster, "waiting"))
    client.until(lambda rows: sum(row["running"] for row in rows) == 5, "jobs")
    (cluster.folder / "cut").touch()
    cluster.cut_power()
    assert [client.run("wait", job).returncode for job in (done, plain, restarting, waiting)] == [1, 137, 0, 0]
    assert listed(client, plain, "history")["end"] == "lost" and order(cluster) == ["waiting"]
    assert listed(client, restarting, "history")["failures"] == 1


@needs_snapshots
def test_an_unchanged_program_outlives_a_power_cut(cluster, tmp_path):
    scene, client = Scene(tmp_path, 400, 10000, "files", layout=("-n", 4)), client_of(cluster[0])
    log = tmp_path / "log"
    job = queue(cluster[1], "-n", 4, "--on-failure", "rollback", "--snapshot-every", "never", "--checkpoint-dir",
                scene.saved, "--output", log, *scene.command, cwd=scene.work)
    jobs.wait_until(lambda: log.exists() and "step 5:" in log.read_text(), "the job to begin")
    client.text("snapshot", job)
    jobs.wait_until(lambda: "complete" in client.run("checkpoints", scene.saved).stdout, "the disk")
    steps = log.read_text().count("step")
    jobs.wait_until(lambda: log.read_text().count("step") > steps + 20, "the job to run on")
    cluster.cut_power()
    assert client.run("wait", job).returncode == 0, log.read_text()
    scene.check_log(log)


def test_the_history_says_what_a_job_used_and_why_it_ended(cluster):
    client = client_of(cluster[2])
    work = "import time; held = b'x' * (64 << 20); any(time.process_time() > 0.2 for _ in iter(int, 1))"
    assert run(cluster[1], "-n", 3, "--job-name", "busy", "python3", "-c", work).status == 0
    assert run(cluster[1], "-n", 1, "sh", "-c", "kill -9 $$").status == 137
    busy, killed = client.until(lambda rows: len(rows) == 2, "history")
    assert busy["name"] == "busy" and busy["nodes"] == ["node0", "node1"] and busy["end"] == "succeeded"
    assert busy["cpu_ms"] >= 590 and busy["peak_bytes"] >= 64 << 20
    assert killed["end"] == "failed" and "killed by signal 9" in killed["reason"]
    assert client.json("history", "--since", "1d", "--user", busy["uid"]) == [busy, killed]
    assert client.json("history", "--since", "2999-01-01") == client.json("history", "--user", 61234) == []
    assert client.table("history")[1][2:4] == ["busy", "finished"]
    assert "--since must be" in client.refusal("history", "--since", "soon", status=2)


@pytest.mark.skipif(jobs.why_no_mounts(), reason="cannot mount a small file system")
def test_a_full_state_folder_is_reported_and_takes_no_job_that_it_could_lose():
    with Cluster(1, start=False) as cluster:
        daemon, client = cluster[0], client_of(cluster[0])
        daemon.state.mkdir()
        daemon.start(prefix=jobs.with_small_disk(daemon.state, "1m")).wait_until_running()
        # Once a job has passed through the queue, the scheduler takes the next before its write has failed.
        assert run(daemon, "--queue", "-n", 1, *appending(cluster, "first"), cwd=cluster.folder).status == 0
        filler = Path(f"/proc/{daemon.job.process.pid}/root{daemon.state}/filler")
        with pytest.raises(OSError):
            filler.write_bytes(bytes(1 << 20))
        refused = run(daemon, "--queue", "--detach", "-n", 1, *appending(cluster, "refused"), cwd=cluster.folder)
        assert refused.status == 1 and "cannot write to its state folder" in refused.stderr, refused
        assert re.search(r"^holdfast_state_folder_failing\S* 1$", client.text("metrics"), re.M)
        assert run(daemon, "-n", 1, *appending(cluster, "direct")).status == 0
        client.text("upgrade")
        filler.unlink()
        client.until(lambda rows: [row["end"] for row in rows if row["end"] != "cancelled"] == ["succeeded"] * 2,
                     "history")
        assert order(cluster) == ["first", "direct"]


def test_the_alert_rules_use_only_metrics_that_exist(cluster):
    client = client_of(cluster[0])
    listed(client, queue(cluster[0], "-n", 1, *IDLE), running=1)
    used = set(re.findall(r"holdfast_\w+", (jobs.ROOT / "docs/alerts.yml").read_text()))
    assert used and used <= set(re.findall(r"^# TYPE (\w+)", client.text("metrics"), re.M))
