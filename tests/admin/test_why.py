"""`holdfast why` on jobs that hang in known ways. Ranks 0 and 1 are on one node, and 2 and 3 on another."""

import os
import re
import signal

import pytest

from support import holdfast, jobs

SPREAD = ["-n", 4, "--virtual-nodes", 2, "--node-timeout", 60, holdfast.HUNG]


def findings(answer):
    return {(finding["kind"], *finding["ranks"]) for finding in answer["findings"]}


def waiters(answer):
    return [rank["rank"] for rank in answer["ranks"] if rank["wait"]]


def explain(client, job, expected, waiting):
    """Returns the answer once it is as expected, and all of its findings in words."""
    answer = client.until(lambda answer: findings(answer) == expected and waiters(answer) == waiting, "why", job.id)
    return answer, "\n".join(finding["text"] for finding in answer["findings"])


def release(client, job):
    client.text("kill", job.id, "--signal", "USR1")
    assert job.wait().status == 0 and job.stdout.count("finished") == 4, job


def test_the_rank_that_is_missing_from_a_barrier_is_named_across_hosts(network):
    client = holdfast.Client(network.command(3))
    with jobs.Job(network.mpiexec(jobs.MPIEXEC, "-n", 4, "--node-timeout", 60, holdfast.HUNG, "barrier")) as job:
        job.wait_for_output("ready", 4)
        job.id = client.json("jobs")[0]["id"]
        first, _ = explain(client, job, {("missing", 2), ("straggler", 2)}, [0, 1, 3])
        assert re.fullmatch(f"job {job.id} has 3 of 4 ranks waiting in MPI\n"
                            r"ranks 0-1,3 have waited \d+ m?s in MPI_Barrier on MPI_COMM_WORLD, for rank 2\n"
                            "rank 2 has not entered MPI_Barrier on MPI_COMM_WORLD\n"
                            "straggler: rank 2 on host2, not waiting in MPI; last seen in MPI_Barrier\n",
                            client.text("why"))
        # Being asked does not make a wait any younger.
        before, after = first["ranks"][0]["wait"], client.json("why")["ranks"][0]["wait"]
        assert after["waited_ms"] > before["waited_ms"] and after["on"] == [2] and after["call"] == "MPI_Barrier"
        release(client, job)


def test_the_cycle_of_a_receive_deadlock_is_named_across_hosts(network):
    client = holdfast.Client(network.command(1))
    with jobs.Job(network.mpiexec(jobs.MPIEXEC, "-n", 4, "--node-timeout", 60, holdfast.HUNG, "receive-cycle")) as job:
        job.wait_for_output("ready", 4)
        job.id = client.json("jobs")[0]["id"]
        answer, text = explain(client, job, {("deadlock", 0, 3, 2)}, [0, 1, 2, 3])
        assert text == ("deadlock in a cycle: rank 0 waits in MPI_Recv for rank 3, which waits in MPI_Recv for rank 2, "
                        "which waits in MPI_Recv for rank 0")
        assert [(rank["wait"]["on"], rank["wait"]["tag"]) for rank in answer["ranks"]] == [([3], 7), ([0], 7),
                                                                                           ([0], 7), ([2], 7)]
        assert re.search(r"^ranks 1-2 have waited .* in MPI_Recv on MPI_COMM_WORLD, for rank 0 to send tag 7$",
                         client.text("why"), re.MULTILINE)


@pytest.mark.parametrize("way, expected, waiting, words, ends", [
    ("skipped", {("missing", 3), ("straggler", 3)}, [0, 1, 2], "rank 3 on node1, which already finalized", False),
    ("part", {("missing", 3), ("straggler", 3)}, [1], "not entered MPI_Allreduce on communicator odd?[2J", True),
    ("agree", {("missing", 1), ("straggler", 1)}, [0, 2, 3], "rank 1 has not entered MPIX_Comm_agree", True),
    ("polled-barrier", {("missing", 3), ("straggler", 3)}, [0, 1, 2], "not entered a nonblocking collective", True),
    ("polled-cycle", {("deadlock", 0, 1, 2, 3)}, [0, 1, 2, 3], "possible deadlock in a cycle: rank 0 polls in", False),
    ("send-cycle", {("deadlock", 0, 3), ("missing", 0, 3)}, [0, 1, 2, 3], "waits in MPI_Ssend for rank 3", False),
    ("wrong-tag", {("deadlock", 0, 3), ("missing", 3), ("unmatched", 3, 0)}, [0, 1, 2, 3], "with tag 8", False),
    ("any-source", {("straggler", 3)}, [0, 1, 2], "rank 3 on node1, not waiting in MPI", True),
    ("mismatch", {("mismatch", 0, 1, 2), ("missing", 3), ("straggler", 3)}, [0, 1, 2],
     "ranks 0,2 in MPI_Barrier, rank 1 in MPI_Bcast", False),
    ("lock", {("lock", 3), ("missing", 1, 2, 3), ("straggler", 3)}, [0, 1, 2],
     "rank 3 holds the exclusive lock on rank 0 in window halo, which ranks 1-2 wait for", True),
])
def test_each_kind_of_hang_is_explained(private, way, expected, waiting, words, ends):
    with private.job(*SPREAD, way) as job:
        assert words in explain(private, job, expected, waiting)[1]
        if ends:
            release(private, job)


def test_a_job_that_runs_has_no_deadlock_and_is_not_harmed(private):
    with private.job(*SPREAD, "churn") as job:
        for _ in range(3):
            assert not {"deadlock", "mismatch"} & {kind for kind, *_ in findings(private.json("why"))}
            assert private.json("groups")[0]["name"] == "MPI_COMM_WORLD"
        release(private, job)


def test_a_stopped_rank_is_the_straggler(private):
    with private.job(*SPREAD, "receive-cycle") as job:
        private.text("kill", job.id, "--rank", 2, "--signal", "STOP")
        answer, text = explain(private, job, {("straggler", 2)}, [0, 1, 3])
        assert "stopped by a signal" in text and answer["ranks"][2]["state"] == "stopped"


def daemon_of(rank):
    with open(f"/proc/{rank['pid']}/stat") as file:
        return int(file.read().rpartition(")")[2].split()[1])


def test_a_frozen_node_and_one_that_dies_in_mid_query_hold_nothing_up(private):
    with private.job("--on-failure", "continue", *SPREAD, "survivors") as job:
        daemon = daemon_of(private.json("ranks")[3])
        os.kill(daemon, signal.SIGSTOP)
        answer, text = explain(private, job, {("straggler", 2, 3)}, [0, 1])
        assert answer["silent_nodes"] == ["node1"] and "does not answer" in text
        assert [rank["state"] for rank in answer["ranks"]] == ["running", "running", "unknown", "unknown"]
        with private.start("ranks", job.id) as asking:
            os.kill(daemon, signal.SIGKILL)
            assert asking.wait().status == 0 and len(asking.stdout.splitlines()) == 5, asking
        job.wait_for_output("shrunk", 2)
        assert [rank["state"] for rank in private.json("ranks")] == ["running", "running", "lost", "lost"]
