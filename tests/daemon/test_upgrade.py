"""`holdfast upgrade` and SIGHUP replace a daemon's program and settings under its running jobs."""

import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import chaos, holdfast, jobs, workload
from support.standing import HOLDFASTD, Cluster, write_key
from support.submitting import IDLE, WHERE, detach, places, run, start
from support.unchanged import Scene, kill, needs_snapshots, processes_of
from support.upgrading import ALIEN, NEXT, UPGRADED, install, replaceable, storm, upgrades_of


def pids_of(client, job):
    ranks = client.until(lambda ranks: all(rank["pid"] for rank in ranks), "ranks", job)
    return [rank["pid"] for rank in ranks]


def reapers_of(daemon):
    return processes_of(daemon.job, "hf-reaper")


def test_ranks_clients_and_the_queue_are_as_before():
    with replaceable(3, "slots = 1\n") as (cluster, client):
        finished = f"{detach(cluster[1], '-n', 1, 'echo', 'earlier'):x}"
        client.text("wait", finished)
        with start(cluster[2], "-n", 3, "sh", "-c", '[ "$HOLDFAST_RANK" = 0 ] && exec cat; sleep 1000',
                   stdin=subprocess.PIPE) as job, client.start("events", "-f") as events:
            job.process.stdin.write(b"before\n")
            job.process.stdin.flush()
            job.wait_for_output("before")
            running = client.json("jobs", "--running")[0]["id"]
            queued = f"{detach(cluster[0], '--queue', '-n', 3, 'true'):x}"
            before, pids = client.json("nodes"), pids_of(client, running)
            with client.start("wait", queued) as waiting:
                for daemon in cluster.daemons:
                    install(daemon, NEXT)
                assert client.run("upgrade").stderr == ""
                assert client.json("nodes") == [{**node, "link_version": node["link_version"] + 1} for node in before]
                assert all(os.path.samefile(f"/proc/{each.job.process.pid}/exe", NEXT) for each in cluster.daemons)
                job.process.stdin.write(b"after\n")
                job.process.stdin.flush()
                job.wait_for_output("before\nafter\n")
                events.wait_for_output("was upgraded", 3)
                assert pids_of(client, running) == pids and client.text("logs", finished) == "earlier\n"
                client.text("kill", running)
                assert job.wait().status == 128 + signal.SIGTERM and waiting.wait().status == 0


def test_the_ranks_still_end_with_their_daemon():
    with replaceable(1) as (cluster, client):
        job = f"{detach(cluster[0], '-n', 2, 'sh', '-c', 'setsid sleep 1000 & sleep 1000 & echo up; wait'):x}"
        jobs.wait_until(lambda: client.text("logs", job) == "up\nup\n", "the ranks")
        (old,), descriptors = reapers_of(cluster[0]), []
        for _ in range(3):
            client.text("upgrade")
            descriptors.append({os.readlink(path) for path in Path(f"/proc/{cluster[0].job.process.pid}/fd").iterdir()
                                if os.path.lexists(path) and "holdfast-upgrade" in os.readlink(path)})
        jobs.wait_until(lambda: len(reapers_of(cluster[0])) == 1 and old not in reapers_of(cluster[0]), "one reaper")
        assert not any(descriptors) and client.json("jobs")[0]["running"] == 2
        cluster[0].kill().job.wait_until_gone()


def script(text):
    def write(cluster):
        (cluster.folder / "script").write_text(text)
        (cluster.folder / "script").chmod(0o755)
        install(cluster[1], cluster.folder / "script")

    return write


@pytest.mark.parametrize("spoil, cause", [
    (script("#!/bin/sh\necho out of order >&2; exit 3\n"), "status 3: out of order"),
    (script("#!/bin/sh\nkill -SEGV $$\n"), "status 139"),
    (script("\x7fELF\0\0\0\0"), "status 126"),
    (lambda cluster: install(cluster[1], "/bin/true"), "failed its trial"),
    (lambda cluster: cluster[1].program.unlink(), "status 127"),
    (lambda cluster: install(cluster[1], ALIEN), "cannot talk to node"),
    (lambda cluster: cluster[1].config.write_text("slots = many\n"), "slots must be a number"),
    (lambda cluster: (cluster[1].state / "jobs.db").unlink(), "cannot use"),
], ids="fails crashes garbage other missing alien settings database".split())
def test_a_program_that_cannot_start_leaves_the_old_one_running(spoil, cause):
    with replaceable(3, "slots = 1\n") as (cluster, client):
        job = f"{detach(cluster[0], '-n', 2, *IDLE):x}"
        pids = pids_of(client, job)
        spoil(cluster)
        refusal = client.refusal("upgrade")
        assert "node1: it keeps its old program" in refusal and cause in refusal and "as they are: node2" in refusal
        assert [daemon.log.count(UPGRADED) for daemon in cluster.daemons[1:]] == [0, 0]
        assert pids_of(client, job) == pids and run(cluster[1], "-n", 1, "true").status == 0


def test_another_key_in_the_file_stops_the_upgrade():
    with replaceable(2) as (cluster, client):
        write_key(cluster.key)
        assert "holdfast rekey" in client.refusal("upgrade", "node1")
        assert "no node node7" in client.refusal("upgrade", "node[0,7]")


def test_sighup_reads_the_settings_anew():
    with replaceable(2, "slots = 1\n") as (cluster, client):
        waiting = f"{detach(cluster[0], '-n', 2, '--on-failure', 'continue', *IDLE):x}"
        queued = f"{detach(cluster[0], '--queue', '-n', 2, 'sh', '-c', WHERE):x}"
        cluster[1].config.write_text("slots = 3\n")
        cluster[1].job.process.send_signal(signal.SIGHUP)
        client.text("wait", queued)
        assert places(client.text("logs", queued)) == "11"
        cluster[1].config.write_text("slots = 3\nrack = b\nhealth-check = echo hot; false\n")
        assert client.run("upgrade", "node1").stderr == \
            "holdfast: node1: these settings change only at a restart: rack\n"
        client.until(lambda nodes: nodes[1]["reason"] == "health check: hot", "nodes")
        cluster[1].config.write_text("slots = 5\n")
        assert client.run("upgrade", "NODE1").stderr == ""
        client.until(lambda nodes: (nodes[1]["state"], nodes[1]["slots"]) == ("up", 5), "nodes")
        client.text("kill", waiting)
        cluster[0].stop().start().wait_until_running()
        client.until(lambda nodes: nodes[1]["slots"] == 5, "nodes")


def test_sighup_corrects_a_daemon_that_cannot_find_its_cluster():
    with Cluster(3, start=False) as cluster:
        cluster[0].start(join=False).wait_until_running()
        cluster[1].config = cluster.folder / "conf"
        cluster[1].config.write_text(f"join = {cluster[2].endpoint}\n")
        cluster[1].start(join=False).wait_for("waiting for the cluster")
        cluster[1].config.write_text(f"join = {cluster[0].endpoint}\n")
        cluster[1].job.process.send_signal(signal.SIGHUP)
        cluster[1].wait_until_running()


@pytest.mark.skipif(b"HF_CRASH_AT" not in Path(HOLDFASTD).read_bytes(), reason="no crash points")
@pytest.mark.parametrize("point, arrival", [("tried", 1), ("saved", 1), ("started", 2), ("loaded", 1)])
def test_no_job_is_lost_or_run_twice_if_the_daemon_dies_in_an_upgrade(point, arrival, tmp_path):
    crash = {"HF_CRASH_AT": f"upgrade.{point} {arrival} upgrade.{point}", "HF_CRASH_FOLDER": str(tmp_path)}
    with replaceable(3, "slots = 1\n", last={"env": crash}) as (cluster, client):
        once = f'[ "$HOLDFAST_RESTARTS" != 0 ] || exec sleep 1000; echo $HOLDFAST_RANK >>{tmp_path}/ran'
        job = f"{detach(cluster[2], '-n', 3, '--oversubscribe', '--on-failure', 'restart', 'sh', '-c', once):x}"
        queued = f"{detach(cluster[2], '--queue', '-n', 1, 'sh', '-c', f'echo queued >>{tmp_path}/ran'):x}"
        pids_of(client, job)
        assert "lost during the upgrade" in client.refusal("upgrade", "node2")
        assert [client.run("wait", each).returncode for each in (job, queued)] == [0, 0]
        assert sorted((tmp_path / "ran").read_text().split()) == ["0", "1", "2", "queued"]
        cluster[2].job.wait().wait_until_gone()


@workload.repeated("UPGRADE_RUNS", 3)
def test_a_random_program_goes_on_through_upgrades_and_deaths(run, tmp_path):
    chance, recovery = random.Random(run), chaos.RECOVERIES[run % 3]
    keeping = chance.choice(["--checkpoint-copies=2", "--checkpoint-parity=2+1"])
    progress = tmp_path / "progress"
    progress.touch()
    with replaceable(3) as (cluster, client), storm(cluster.daemons, run), \
            start(cluster[run % 3], "-n", 6, "--map-by", "node", keeping, "--checkpoint-dir", tmp_path / "saved",
                  *chaos.arguments(run, recovery, "any", "stop", 1000000), cwd=tmp_path) as job:
        for kills in range(3):
            turns, upgrades = progress.stat().st_size + 15, upgrades_of(cluster.daemons) + 2
            jobs.wait_until(lambda: job.status is not None or (progress.stat().st_size > turns
                                                               and upgrades_of(cluster.daemons) > upgrades),
                            job.__repr__)
            assert job.status is None, job
            if kills < 2:
                kill(chance.choice(processes_of(job, "program")))
        (tmp_path / "stop").touch()
        assert job.wait().status == 0, job
        outcome = chaos.Outcome(tmp_path, job.stderr)
        assert outcome.killed <= 2 and not outcome.cut_off and not outcome.lost_nodes, job


@needs_snapshots
@workload.repeated("UPGRADE_RUNS", 1)
def test_snapshots_and_rollbacks_go_on_through_upgrades(run, tmp_path):
    scene = Scene(tmp_path, 300, 10000, "files", "input", "windows")
    with replaceable(3, "slots = 2\n") as (cluster, client), storm(cluster.daemons, run):
        with scene.run("-n", 4, "--on-failure", "rollback", "--snapshot-every", 0.2, "--checkpoint-dir", scene.saved,
                       *scene.command, env=cluster[2].env) as job:
            for step in 80, 180:
                job.wait_for_output(f"step {step}:")
                kill(processes_of(job, "unchanged")[run % 4])
        scene.check(job)
        assert upgrades_of(cluster.daemons)


@workload.repeated("UPGRADE_RUNS", 1)
def test_each_job_runs_once_and_prints_all_through_upgrades(run, tmp_path):
    with replaceable(3, "slots = 1\n") as (cluster, client), storm(cluster.daemons, run):
        ids = [detach(cluster[number % 3], "--queue", "-n", 2, "--output", tmp_path / str(number), "seq", 20000)
               for number in range(20)]
        rows = client.until(lambda rows: len(rows) == len(ids), "history")
        assert {row["end"] for row in rows} == {"succeeded"}
        for number in range(len(ids)):
            jobs.wait_until(lambda: "exit status 0" in (tmp_path / str(number)).read_text(), "the last line")
            assert (tmp_path / str(number)).read_text().count("\n") == 40001


@needs_snapshots
def test_an_unchanged_job_outlives_an_administrators_month(tmp_path):
    scene, log = Scene(tmp_path, 900, 10000, "files", layout=("-n", 4)), tmp_path / "log"
    with replaceable(3, "slots = 2\n") as (cluster, client):
        job = detach(cluster[0], "-n", 4, "--on-failure", "rollback", "--max-restarts", 1,
                     "--checkpoint-dir", scene.saved, "--output", log, *scene.command, cwd=scene.work)
        job = f"{job:x}"
        jobs.wait_until(lambda: log.exists() and "step 5:" in log.read_text(), "the job to begin")
        pids = pids_of(client, job)
        for daemon in cluster.daemons:
            install(daemon, NEXT)
        client.text("upgrade")
        client.text("rekey", write_key(cluster.folder / "new"))
        assert pids_of(client, job) == pids
        for daemon in cluster.daemons:
            other = holdfast.Client(socket=cluster[daemon.index - 1].socket)
            other.text("drain", daemon.name, "--evacuate")
            daemon.stop().start().wait_until_running()
            other.text("resume", daemon.name)
        client.text("snapshot", job)
        jobs.wait_until(lambda: "complete" in client.run("checkpoints", scene.saved).stdout, "the disk")
        assert "exit status" not in log.read_text()
        cluster.cut_power()
        assert client.run("wait", job).returncode == 0, log.read_text()
        scene.check_log(log)


def archived_names():
    """The names under which the sources store fields."""
    for path in (path for part in ("daemon", "proto/loop", "proto/cli") for path in (jobs.ROOT / part).rglob("*.c")):
        calls = r"\b(HF_ARCHIVE\w*|hf_archive_(?!fail)\w+|hf_\w+_serialize)\s*\(archive,([^;{()]*)"
        for call, words in re.findall(calls, path.read_text()):
            words = [word.strip() for word in words.split(",")]
            has_item = call.endswith(("_LIST", "ARCHIVE_MAP", "_ARRAY", "_SLOTS"))
            named = words if call == "HF_ARCHIVE" else words[has_item:has_item + 1]
            yield from (word.strip('"').split("->", 1)[-1] for word in named
                        if word and (call.isupper() or word[0] == '"'))


def test_no_field_of_the_archive_has_been_renamed():
    """A running daemon stores these names, so the next release must load them. Add each new one to the file."""
    assert sorted({*archived_names()}) == (jobs.ROOT / "tests/daemon/archive-1.txt").read_text().split()
