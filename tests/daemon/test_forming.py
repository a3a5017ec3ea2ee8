"""Founding, joining, leaving and forming again, with standing daemons on loopback."""

import contextlib
import os
import re
import signal
from pathlib import Path

from support import control, holdfast, jobs, workload
from support.standing import Cluster


def cut_power(cluster):
    for number in signal.SIGSTOP, signal.SIGKILL:
        for daemon in cluster.daemons:
            daemon.job.process.send_signal(number)
    for daemon in cluster.daemons:
        daemon.job.wait()


def test_one_founds_and_the_others_join_through_any_member():
    with Cluster(3, start=False) as cluster:
        cluster[0].start(join=False).wait_for("in a cluster of 1 node\n")
        cluster[1].start(join=[cluster[0]]).wait_for("in a cluster of 2 nodes")
        cluster[2].start("--node-timeout", 7, join=[cluster[1]]).wait_for("in a cluster of 3 nodes")
        assert "using the cluster's node timeout of 10 s" in cluster[2].log
        cluster[0].wait_for("node node2 is up")


def test_seeds_form_one_cluster_once_most_are_up():
    with Cluster(5, start=False) as cluster:
        cluster[3].start()
        cluster[4].start().wait_for("2 of its 5 seeds are up, and it forms with 3")
        cluster[2].start().wait_for("in a cluster of 3 nodes")
        cluster[0].start()
        cluster[1].start()
        cluster.wait_until_formed()


def test_a_newcomer_that_was_let_in_frees_a_cluster_that_then_paused():
    def reads(daemon):
        return int(re.search(r"syscr: (\d+)", Path(f"/proc/{daemon.job.process.pid}/io").read_text())[1])

    with Cluster(3, node_timeout=15, start=False) as cluster:
        seed, other, newcomer = cluster.daemons
        seed.start(join=False).wait_until_running()
        other.start(join=[seed]).wait_until_running()
        # No one is let in while a member is silent. The seed's answers show that it has heard the request.
        other.job.process.send_signal(signal.SIGSTOP)
        before = reads(newcomer.start("--node-timeout", 1, join=[seed]).wait_for("using the cluster's node timeout"))
        jobs.wait_until(lambda: reads(newcomer) > before + 6, "the seed's answers")
        newcomer.job.process.send_signal(signal.SIGSTOP)
        other.job.process.send_signal(signal.SIGCONT)
        seed.wait_for("node node2 is up")
        other.job.process.send_signal(signal.SIGSTOP)
        seed.wait_for("has lost touch")
        newcomer.job.process.send_signal(signal.SIGCONT)
        newcomer.wait_until_running()
        seed.wait_for("is in touch with the others again")


def test_a_daemon_leaves_and_rejoins_by_its_state():
    with Cluster(3) as cluster:
        cluster[0].stop()
        assert not cluster[0].socket.exists()
        cluster[1].wait_for("node node0 is down: its daemon was stopped")
        cluster[0].start(join=False).wait_for("in a cluster of 3 nodes")
        cluster[1].kill()
        cluster[2].wait_for("node node1 is down: its daemon died")
        cluster[1].start(join=False).wait_for("in a cluster of 3 nodes")


def test_most_of_the_last_members_form_again_after_a_power_cut():
    with Cluster(3) as cluster:
        for daemon in cluster.daemons:
            jobs.wait_until(lambda: daemon.saved_members() == 3, "the state to be saved")
        cut_power(cluster)
        cluster[2].start(join=False).wait_for("1 of its 3 last members are up, and it forms with 2")
        cluster[1].start(join=False).wait_for("in a cluster of 2 nodes")
        cluster[0].start(join=False).wait_for("in a cluster of 3 nodes")


def test_members_that_left_earlier_wait_for_the_last_unless_forced():
    with Cluster(4) as cluster:
        for leaving in range(3):
            cluster[leaving].stop()
            for other in cluster.daemons[leaving + 1:]:
                other.wait_for(f"node node{leaving} is down")
        cluster[3].stop()
        for daemon in cluster.daemons[:3]:
            daemon.start()
        cluster[0].wait_for("1 of its 2 last members are up")
        cluster[0].stop().start("--force")
        for daemon in cluster.daemons[:3]:
            daemon.wait_until_running()
        cluster[1].stop().start().wait_for("in a cluster of 3 nodes")


def test_a_job_that_names_a_host_waits_for_the_cluster_to_form():
    with Cluster(3, start=False) as cluster:
        cluster[0].start().wait_for("listening on")
        with control.Client(cluster[0].socket) as client:
            client.send("submit", {1: {1: "true", 4: 1}, 2: {1: "NODE0", 2: 1}})
            with control.Client(cluster[0].socket) as later:
                assert not later.has(1)
            for daemon in cluster.daemons[1:]:
                daemon.start()
            assert client.receive()[0] == "accepted"


@workload.repeated("FORMING_RUNS", 1)
def test_daemons_that_start_at_once_form_one_cluster(run):
    """`make soak-forming` has more of them, and other processes that keep the processors busy."""
    with Cluster(int(os.environ.get("FORMING_NODES", 9)), node_timeout=None, start=False) as cluster, \
            contextlib.ExitStack() as load:
        for _ in range(int(os.environ.get("FORMING_LOAD", 0))):
            load.enter_context(jobs.Job(["sh", "-c", "while :; do :; done"]))
        subnet = cluster[0].address.rpartition(".")[0]
        for daemon in cluster.daemons:
            daemon.start("--join", f"{subnet}.[1-{len(cluster)}]", join=False)
        for daemon in cluster.daemons:
            daemon.wait_until_running()
        for daemon in cluster[0], cluster[-1]:
            holdfast.Client(socket=daemon.socket).until(
                lambda nodes: [node["state"] for node in nodes] == ["up"] * len(cluster), "nodes")
