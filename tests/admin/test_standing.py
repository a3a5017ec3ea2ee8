"""The commands on a standing cluster, also as the wrong user and with users' odd text."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import holdfast, jobs, standing

ALICE, BOB = 61001, 61002
ODD = b'a"b\\c\nd\t\x1b[31m\xff\xc2\x9b{\xc3\xa9}\xe2\x80\xae%s'
ODD_SHOWN = 'a"b\\c?d??[31m??{\xe9}?%s'
IDLE = ["sleep", 600]


def can_change_user():
    with contextlib.suppress(OSError):
        return not os.geteuid() and not subprocess.run(["true"], user=ALICE, group=ALICE, extra_groups=[]).returncode
    return False


needs_root = pytest.mark.skipif(not can_change_user(), reason="only root can act as other users")


@pytest.fixture
def cluster():
    with standing.Cluster(3) as made:
        yield made


def client_of(daemon, user=None):
    """Another user gets copies of the programs, since the build may be where only root can go."""
    if user is None:
        return holdfast.Client(daemon.command(), daemon.socket)
    folder = daemon.cluster.folder
    for program in holdfast.HOLDFAST, jobs.MPIEXEC:
        if not (folder / Path(program).name).exists():
            os.chmod(shutil.copy(program, folder), 0o755)
    return holdfast.Client([], daemon.socket, str(folder / "holdfast"), user=user, group=user, extra_groups=[], cwd="/")


def detach(client, *words):
    """The ranks end with their daemons."""
    submitter = holdfast.Client(client.prefix, client.env["HOLDFAST_SOCKET"],
                                str(Path(client.program).with_name("mpiexec")), **client.options)
    return submitter.text("--detach", "--output", "/dev/null", *words).strip()


def states(client):
    return [node["state"] for node in client.json("nodes")]


def test_a_drain_shows_everywhere_and_keeps_ranks_away(cluster):
    here, there = client_of(cluster[0]), client_of(cluster[2])
    assert here.table("nodes")[1:] == [["node[0-2]", "up", "3", "12", "0"]]
    assert "there is no node node3" in here.refusal("drain", "node[2-3]") and states(here) == ["up"] * 3
    assert "at most 1024 bytes" in here.refusal("drain", "node0", "--reason", "x" * 1025)
    here.text("drain", "node0", "node1", "--reason", ODD)
    nodes = there.until(lambda nodes: nodes[1]["drained"], "nodes")
    assert nodes[0]["reason"] == ODD.decode(errors="replace") and states(there) == ["drained", "drained", "up"]
    assert there.table("nodes")[2] == ["node[0-1]", "drained", "2", "8", "0", ODD_SHOWN]
    job = detach(there, "-n", 3, *IDLE)
    assert {rank["node"] for rank in here.json("ranks", job)} == {"node2"}
    assert there.json("status")["slots"] == {"total": 12, "free": 1}
    there.text("resume", "node1")
    events = here.until(lambda events: events[-1]["kind"] == "node_resumed", "events")
    assert [(event["kind"], event["node"]) for event in events[-3:]] == [
        ("node_drained", "node0"), ("node_drained", "node1"), ("node_resumed", "node1")]
    assert states(there) == ["drained", "up", "up"]


def test_an_eviction_loses_the_nodes_ranks(cluster):
    client = client_of(cluster[0])
    job = detach(client, "-n", 12, "--job-name", "wide", *IDLE)
    before = client.json("nodes")[2]["id"]
    cluster[2].job.process.send_signal(signal.SIGSTOP)
    client.text("evict", "node2")
    node = client.json("nodes")[2]
    assert (node["state"], node["id"]) == ("down", before) and node["reason"]
    assert client.run("wait", "wide").returncode == 128 + signal.SIGKILL
    assert "node node2 was lost with ranks 8-11" in client.run("logs", job).stderr
    assert client.table("jobs")[1][3:7] == ["failed", "137", "12", "4"] and client.json("jobs", "--running") == []
    assert "has finished" in client.text("why", job) and "already finished" in client.refusal("kill", job)


def test_a_paused_side_is_freed_only_by_force(network):
    with standing.Cluster(3, network, node_timeout=1.5) as cluster:
        client = client_of(cluster[2])
        job = detach(client, "-n", 1, "--host", "host2", *IDLE)
        client.until(lambda ranks: ranks[0]["pid"], "ranks", job)
        network.power_off(0, 1)
        client.until(lambda status: status["state"] == "paused", "status")
        assert "paused" in client.run("nodes").stderr and "--force" in client.refusal("evict", "host0")
        jobs.wait_until(lambda: "rank 0 on host2, paused while" in client.text("why", job), "the rank to stop")
        assert "holdfast_cluster_running 0" in client.text("metrics")
        client.text("evict", "host[0-1]", "--force")
        client.until(lambda status: status["state"] == "running", "status")
        assert states(client) == ["down", "down", "up"]
        client.until(lambda ranks: ranks[0]["state"] == "running", "ranks", job)


def test_following_outlasts_a_restart_of_the_daemon(cluster):
    client = client_of(cluster[2])
    script = "trap 'echo bye; exit 7' USR1; echo ready; while :; do sleep 600 & wait; done"
    job = detach(client, "--host", "node0:1", "sh", "-c", script)
    with client.start("logs", job, "-f") as following, client.start("events", "-f") as events:
        following.wait_for_output("ready")
        events.wait_for_output("joined")
        cluster[2].stop().start().wait_until_running()
        events.wait_for_output("node node2 is down")
        client.text("kill", job, "--signal", "USR1")
        assert following.wait().status == 0 and following.stdout == "ready\nbye\n", following
        assert client.run("wait", job).returncode == 7 and events.stdout.count("node node0 joined") == 1


def find_promtool():
    unpacked = jobs.ROOT / os.environ.get("SERVERS", "build/servers") / "prometheus" / "usr" / "bin"
    return shutil.which("promtool", path=f"{unpacked}:{os.environ.get('PATH', os.defpath)}")


def test_odd_names_stay_text(cluster):
    client = client_of(cluster[1])
    job = detach(client, "-n", 1, "--job-name", ODD, "sh", "-c", 'printf "%s\\0" "$0"; echo; exec sleep 600', ODD)
    detach(client, "-n", 1, "--job-name", "", *IDLE)
    listed = client.json("jobs")[0]
    assert listed["name"] == listed["command"][-1] == ODD.decode(errors="replace")
    assert client.text("jobs", "--json").replace("\n", "").isprintable()
    assert client.table("jobs")[1][2] == ODD_SHOWN and ODD_SHOWN in client.text("top")
    assert f"no job x{ODD_SHOWN};" in client.refusal("ranks", b"x" + ODD) and client.json("ranks", ODD)
    jobs.wait_until(lambda: "\\u0000" in client.text("logs", job, "--json"), "the job's output")
    metrics = client.text("metrics")
    name = 'a\\"b\\\\c\\nd\ufffd\ufffd[31m\ufffd\ufffd{\xe9}\ufffd%s'
    assert f'holdfast_job_ranks{{job_id="{job}",name="{name}",user="{listed["user"]}"}} 1\n' in metrics
    assert 'holdfast_nodes{state="up"} 3\n' in metrics and 'holdfast_node_slots{node="node2"} 4\n' in metrics
    if not find_promtool():
        pytest.skip("promtool is missing; `make promtool` unpacks it")
    checked = subprocess.run([find_promtool(), "check", "metrics"], input=metrics, capture_output=True, text=True,
                             timeout=jobs.TIME_LIMIT_S)
    assert checked.returncode == 0 and not checked.stdout + checked.stderr, checked


@needs_root
def test_only_root_drains_and_evicts(cluster):
    alice, root = client_of(cluster[0], ALICE), client_of(cluster[0])
    root.text("drain", "node2")
    before = alice.json("nodes")
    for words in ["drain", "node1"], ["resume", "node2"], ["evict", "node1"], ["evict", "node1", "--force"]:
        assert "only root" in alice.refusal(*words)
    assert alice.json("nodes") == before and states(alice) == ["up", "up", "drained"]


@needs_root
def test_a_user_sees_nothing_private_of_anothers_job(cluster):
    alice, bob, root = client_of(cluster[0], ALICE), client_of(cluster[1], BOB), client_of(cluster[1])
    script = "echo secret-output; [ $HOLDFAST_RANK = 0 ] || kill $$; exec sleep 600"
    job = detach(alice, "-n", 2, "--on-failure", "continue", "--job-name", "secret-name", "sh", "-c", script)
    root.until(lambda events: events[-1]["job"] == job, "events")
    for command in "ranks", "groups", "windows", "why", "logs", "wait", "events", "kill":
        assert "belongs to another user" in bob.refusal(command, job)
    assert "belongs to another user" in bob.refusal("kill", job, "--rank", 0, "--signal", "STOP")
    assert "there is no job" in bob.refusal("ranks", "secret-name")
    (listed,) = bob.json("jobs")
    assert (listed["id"], listed["uid"], listed["state"], listed["readable"]) == (job, ALICE, "running", False)
    for words in ["jobs"], ["jobs", "--json"], ["status"], ["top"], ["metrics"], ["events", "--json"]:
        assert "secret" not in (text := bob.text(*words)) and "rank_lost" not in text
    assert root.json("jobs")[0]["name"] == "secret-name" and alice.json("ranks")[0]["state"] == "running"
    alice.text("kill", job)
    assert root.run("wait", job).returncode == 128 + signal.SIGTERM and bob.json("jobs")[0]["status"] is None


@needs_root
def test_a_daemon_without_root_is_its_own_users_alone(monkeypatch):
    with standing.Cluster(1, start=False) as cluster:
        monkeypatch.setattr(standing, "HOLDFASTD", shutil.copy(standing.HOLDFASTD, cluster.folder))
        for path in cluster.folder, cluster.key:
            os.chown(path, ALICE, ALICE)
        cluster[0].start(user=ALICE, group=ALICE, extra_groups=[], cwd="/").wait_until_running()
        alice, bob = client_of(cluster[0], ALICE), client_of(cluster[0], BOB)
        # Otherwise the file's mode would be all that is tested.
        os.chmod(cluster[0].socket, 0o666)
        for words in ["nodes"], ["drain", "node0"], ["evict", "node0"]:
            assert f"serves only user {ALICE}" in bob.refusal(*words)
        alice.text("drain", "node0")
        assert states(alice) == ["drained"]


@needs_root
def test_another_users_private_daemons_are_not_found(private):
    idle = ["-n", 1, "sh", "-c", "echo ready; exec sleep 600"]
    with tempfile.TemporaryDirectory() as folder, private.job(*idle, ready=1) as job:
        os.chmod(folder, 0o755)
        program = shutil.copy(holdfast.HOLDFAST, folder)
        bob = holdfast.Client([*private.prefix, "setpriv", f"--reuid={BOB}", f"--regid={BOB}", "--clear-groups"],
                              program=program, cwd="/")
        assert bob.json("jobs") == [] and "there is no job" in bob.refusal("kill", job.id)
        sockets = subprocess.check_output([*private.prefix, "cat", "/proc/net/unix"], text=True).split()
        (socket,) = {word for word in sockets if word.startswith("@holdfast.0.")}
        assert "serves only user 0" in bob.refusal("kill", job.id, "--socket", socket) and job.status is None
