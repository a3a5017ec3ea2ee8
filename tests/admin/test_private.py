"""The commands, on the private clusters that mpiexec starts."""

import contextlib
import json
import os
import pty
import re
import select
import signal
import termios
from pathlib import Path

import pytest

from support import holdfast, jobs

SPREAD = ["-n", 4, "--virtual-nodes", 2, "--node-timeout", 60]
IDLE = ["sh", "-c", "echo ready; exec sleep 600"]
LOCAL_AGENT = str(jobs.ROOT / "tests" / "support" / "local_agent.sh")


def test_without_a_job_there_is_nothing_to_list(private):
    assert private.json("jobs") == [] and "holdfast_nodes" in private.text("metrics")
    for command in "status", "nodes", "why", "events", "top":
        assert "no daemon was found" in private.refusal(command)


def test_several_jobs_are_told_apart(private):
    with private.job(*SPREAD, *IDLE) as first, private.job("-n", 1, "--virtual-nodes", 1, *IDLE, ready=1) as second:
        listed = private.json("jobs")
        assert [(job["id"], job["name"], job["state"], job["ranks"], job["nodes"]) for job in listed] == [
            (first.id, "sh", "running", 4, ["node0", "node1"]), (second.id, "sh", "running", 1, ["node0"])]
        assert listed[0]["command"] == IDLE and listed[0]["status"] is listed[0]["checkpoint_copies"] is None
        assert "COPIES" not in private.text("jobs") and "job_checkpoint_copies{" not in private.text("metrics")
        assert [(node["cluster"], node["name"], node["state"], node["ranks"]) for node in private.json("nodes")] == [
            (first.id, "node0", "up", 2), (first.id, "node1", "up", 2), (second.id, "node0", "up", 1)]
        assert private.table("nodes")[1:] == sorted([[first.id, "node[0-1]", "up", "2", "4", "4"],
                                                     [second.id, "node0", "up", "1", "1", "1"]])
        status = private.json("status")
        assert (status["nodes"]["up"], status["jobs"]["running"], status["ranks"]) == (3, 2, 5)
        assert len(private.json("ranks", first.id[:-2].upper())) == 4
        assert second.id in private.refusal("ranks", status=2) and "fits 2 jobs" in private.refusal("ranks", "sh")
        assert "there is no job nonesuch" in private.refusal("kill", "nonesuch")
        assert "--job" in private.refusal("drain", "node0", status=2)
        private.text("drain", "node0", "--job", second.id)
        assert [node["state"] for node in private.json("nodes")] == ["up", "up", "drained"]
        private.text("kill", second.id)
        assert second.wait().status == 128 + signal.SIGTERM and first.status is None


def test_a_program_without_mpiexec_is_found(private):
    with jobs.Job([*private.prefix, holdfast.HUNG, "many"]) as job:
        private.until(bool, "jobs")
        listed = private.until(lambda groups: len(groups) > 1000, "groups")
        assert private.json("ranks")[0]["pid"] == job.process.pid and listed[0]["name"] == "MPI_COMM_WORLD"
        jobs.wait_until(lambda: "left out" in private.run("groups").stderr, "more communicators than fit an answer")


def test_host_names_fold_into_ranges(private):
    names = "n08,n09,n10,n12,login,c9.lan,c10.lan"
    with private.job("--agent", LOCAL_AGENT, "--host", names, "--node-timeout", 60, *IDLE, ready=7):
        assert private.table("jobs")[1][-1] == "c[9-10].lan,login,n[08-10,12]"
        private.text("drain", "n[09-10],LOGIN", "c[9].lan", "--reason", "fans")
        assert ["c9.lan,login,n[09-10]", "drained", "4", "4", "4", "fans"] in private.table("nodes")
        assert ["n09", "drained", "1", "1", "1", "fans"] in private.table("nodes", "--each")


def test_ranks_groups_and_events_follow_a_failure(private):
    with private.job("--on-failure", "continue", *SPREAD, holdfast.HUNG, "survivors") as job:
        ranks = private.json("ranks", job.id)
        assert [(rank["rank"], rank["node"], rank["state"]) for rank in ranks] == [
            (rank, f"node{rank // 2}", "running") for rank in range(4)]
        for rank in ranks:
            with open(f"/proc/{rank['pid']}/environ", "rb") as file:
                assert f"HOLDFAST_RANK={rank['rank']}".encode() in file.read().split(b"\0")
        assert "no rank 4" in private.refusal("kill", job.id, "--rank", 4)
        with private.start("events", "-f", "--json") as following:
            private.text("kill", job.id, "--rank", 1)
            following.wait_for_output("\n")
            job.wait_for_output("shrunk", 3)
            lost = private.until(lambda ranks: ranks[1]["status"], "ranks")[1]
            assert (lost["state"], lost["status"]) == ("lost", 137)
            groups = [(each["name"], each["ranks"], each["failed"], each["revoked"]) for each in private.json("groups")]
            assert groups == [("MPI_COMM_WORLD", "0-3", 1, True), ("", "0,2-3", 0, False)]
            assert private.table("groups")[1][1:5] == ["MPI_COMM_WORLD", "intra", "revoked", "4"]
            (event,) = private.until(bool, "events", job.id)
            assert (event["kind"], event["job"]) == ("rank_lost", job.id) and "rank 1 on node0" in event["text"]
            assert re.fullmatch(rf"[-\d]{{10}} [:\d]{{8}}  job {job.id}: rank 1 .*\n", private.text("events"))
            private.text("kill", job.id, "--signal", "sigusr1")
            assert job.wait().status == 0 and following.wait().status == 0
            assert json.loads(following.stdout) == event


def test_jobs_show_the_copies_of_their_checkpoints(private):
    with private.job("--on-failure", "continue", "-n", 3, "--virtual-nodes", 3, "--node-timeout", 60,
                     "--checkpoint-copies", 3, jobs.program("faults/checkpoint/holder"), ready=0) as job:
        job.wait_for_output("holding", 3)
        private.until(lambda listed: listed[0]["checkpoint_copies"] == 3, "jobs")
        private.text("evict", "node2")
        private.until(lambda listed: listed[0]["checkpoint_copies"] == 2, "jobs")
        heads, row = private.table("jobs")
        assert row[heads.index("COPIES")] == "2"
        assert re.search(r"^holdfast_job_checkpoint_copies{.*} 2$", private.text("metrics"), re.MULTILINE)


def test_ranks_show_every_state_and_spawned_processes_last(private):
    with private.job(*SPREAD, holdfast.HUNG, "states", ready=5) as job:
        states = ["running", "finalized", "finalized", "running", "exited", "running"]
        private.until(lambda ranks: [rank["state"] for rank in ranks] == states and ranks[3]["wait"], "ranks")
        rows = private.table("ranks")[1:]
        assert [row[0] for row in rows] == ["0", "1", "2", "3", "p4", "p5"] and rows[4][-2:] == ["status", "0"]
        assert " ".join(rows[3]).endswith("in MPI_Recv for rank 0")
        assert [window["name"] for window in private.json("windows")] == ["first", "second"]
        assert "there is no rank 4" in private.refusal("kill", job.id, "--rank", 4)
        assert f'holdfast_cluster_running{{cluster="{job.id}"}} 1' in private.text("metrics")


@pytest.mark.parametrize("key, status", [(b"q", 0), (b"\x03", -signal.SIGINT)])
def test_top_takes_single_keys_and_leaves_the_terminal_as_it_was(private, key, status):
    terminal, device = pty.openpty()
    modes = termios.tcgetattr(device)
    with private.job("-n", 1, *IDLE, ready=1):
        command = [*private.prefix, "setsid", "--ctty", holdfast.HOLDFAST, "top"]
        with jobs.Job(command, env={**private.env, "TERM": "xterm"}, stdin=device, stdout=device) as top:
            read_until(terminal, rb"\033\[J")
            assert termios.tcgetattr(device) != modes
            os.write(terminal, key)
            assert top.wait().status == status and termios.tcgetattr(device) == modes, top
    os.close(terminal)
    os.close(device)


def test_windows_show_their_locks(private):
    with private.job(*SPREAD, holdfast.HUNG, "lock"):
        (window,) = private.until(lambda windows: windows[0]["locks"][0]["waiters"] == [1, 2], "windows")
        assert (window["name"], window["flavor"], window["ranks"]) == ("halo", "allocated", "0-3")
        assert window["bytes"] >= 4 << 20 and window["locks"] == [
            {"target": 0, "exclusive": True, "holders": [3], "waiters": [1, 2]}]
        assert "on 0: held by 3, awaited by 1-2" in private.text("windows")
        assert [group["name"] for group in private.json("groups")] == ["MPI_COMM_WORLD"]


def sleeps_on_sockets(command, count):
    folder = Path(f"/proc/{command.process.pid}")
    with contextlib.suppress(OSError):
        sockets = sum(os.readlink(link).startswith("socket:") for link in (folder / "fd").iterdir())
        return sockets == count and "State:\tS" in (folder / "status").read_text()


def test_logs_and_wait_outlast_a_daemon(private):
    script = ("trap 'echo last $HOLDFAST_RANK; exit 3' USR1; echo oops >&2; echo ready $HOLDFAST_RANK; "
              "while :; do sleep 600 & wait; done")
    with private.job("-n", 3, "--virtual-nodes", 3, "--on-failure", "continue", "sh", "-c", script, ready=3) as job:
        with private.start("wait", "--json") as waiting, private.start("logs", "-f") as following:
            following.wait_for_output("ready", 3)
            jobs.wait_until(lambda: sleeps_on_sockets(waiting, 3), "wait to reach the daemons")
            private.text("evict", "node2")
            down = private.until(lambda ranks: ranks[2]["state"] == "lost", "ranks")
            assert [rank["state"] for rank in down] == ["running", "running", "lost"]
            records = [json.loads(line) for line in private.text("logs", "--json").splitlines()]
            assert {(record["rank"], record["stream"], record["text"]) for record in records} >= {
                (2, "stdout", "ready 2\n"), (0, "stderr", "oops\n")}
            private.text("kill", job.id, "-s", signal.SIGUSR1.value)
            assert waiting.wait().status == 3 and json.loads(waiting.stdout) == {"id": job.id, "status": 3}
            assert following.wait().status == 0 and following.stderr.count("oops") == 3, following
            assert sorted(following.stdout.splitlines()) == ["last 0", "last 1", "ready 0", "ready 1", "ready 2"]
            assert following.stderr.count("node node2 was lost") == 1


def test_a_detached_job_is_answered_for_after_its_daemons_have_gone(private, tmp_path):
    private.options["cwd"] = tmp_path
    command = [*private.prefix, jobs.MPIEXEC, "--detach", "-n", 1, "sh", "-c", "printf result; exit 4"]
    with jobs.Job(command, cwd=tmp_path, env=private.env) as submission:
        job = submission.wait().stdout.strip()
        assert private.run("wait", job).returncode == 4
        submission.wait_until_gone()
    assert private.run("wait", job).returncode == 4 and private.text("logs", job, "-f").startswith("result")
    assert json.loads(private.text("logs", job, "--json").splitlines()[0])["text"].startswith("result")
    (tmp_path / f"holdfast-{job}.log").write_text("result")
    assert "no status" in private.refusal("wait", job)


def read_until(terminal, pattern):
    text = b""
    while not re.search(pattern, text, re.DOTALL):
        assert select.select([terminal], [], [], jobs.TIME_LIMIT_S)[0], text
        text += os.read(terminal, 65536)
    return text.decode()


def test_top_and_colour(private):
    with private.job(*SPREAD, holdfast.HUNG, "barrier") as job:
        private.until(lambda ranks: sum(bool(rank["wait"]) for rank in ranks) == 3, "ranks")
        picture = private.text("top")
        assert re.search(rf"^node1 +{job.id} +2-3 +\d+% +[\d.]+ \wiB +#\. +.* in MPI_Barrier$", picture, re.M), picture
        assert "\033" not in picture + private.text("status")
        terminal, device = pty.openpty()
        termios.tcsetwinsize(device, (24, 60))
        private.env.update(TERM="xterm", NO_COLOR="")
        with private.start("top", "--interval", 0.1, stdin=device, stdout=device) as top:
            screen = read_until(terminal, rb"\033\[J.*\033\[J")
            os.write(terminal, b"q\n")
            assert top.wait().status == 0 and "\033[32mup\033[0m" in screen
            assert max(map(len, re.sub(r"\033\[\w*?[a-zA-Z]", "", screen).splitlines())) < 60
        termios.tcflush(terminal, termios.TCIFLUSH)
        private.env["NO_COLOR"] = "1"
        with private.start("jobs", stdout=device):
            assert "\033" not in read_until(terminal, rb"node\[0-1]").rpartition("JOB ")[2]
        os.close(terminal)
        os.close(device)


def test_daemons_that_leave_after_their_job_are_no_event(private, tmp_path):
    script = "until [ -e go ]; do sleep 0.01; done"
    command = [*private.prefix, jobs.MPIEXEC, "--detach", "-n", 2, "--virtual-nodes", 2, "sh", "-c", script]
    with jobs.Job(command, cwd=tmp_path, env=private.env) as submission:
        job = submission.wait().stdout.strip()
        private.text("drain", "node1")
        with private.start("events", "-f") as following:
            following.wait_for_output("drained")
            (tmp_path / "go").touch()
            assert private.run("wait", job).returncode == 0
            assert following.wait().status == 0 and "is down" not in following.stdout, following
        submission.wait_until_gone()
