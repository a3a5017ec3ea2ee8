"""Ranks stop when their node's lease runs out, even if their daemon cannot stop them; and only then."""

import contextlib
import ctypes
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support import agent, holdfast, hosts, jobs
from support.workload import NODE_TIMEOUT_S

SCRIBBLER = jobs.program("faults/outage/scribbler")
WRAPPER = ["sh", "-c", '"$0" "$@"; exit']
SYS_IO_URING_SETUP = 425
LIBC = ctypes.CDLL(None)


def has_io_uring():
    ring = LIBC.syscall(SYS_IO_URING_SETUP, 1, ctypes.create_string_buffer(256))
    return ring >= 0 and not os.close(ring)


@contextlib.contextmanager
def scribbling(command, folder, ranks):
    with jobs.Job(command, cwd=folder) as job:
        job.wait_for_output("scribbles", ranks)
        job.pids = {int(rank): int(pid) for rank, pid in re.findall(r"rank (\d+) pid (\d+)", job.stdout)}
        yield job


def on_hosts(network, folder, *program):
    options = ["-n", 4, "--on-failure", "continue", "--node-timeout", NODE_TIMEOUT_S, "--retry-hosts", "never"]
    return scribbling(network.mpiexec(jobs.MPIEXEC, *options, *program), folder, 4)


def locally(folder, nodes, phase):
    options = ["--virtual-nodes", nodes] if nodes > 1 else []
    return scribbling([jobs.MPIEXEC, "-n", 3, *options, "--node-timeout", NODE_TIMEOUT_S, SCRIBBLER, phase], folder, 3)


def daemons(pids):
    return [pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "holdfastd\n"]


def marks(folder, rank):
    return (folder / f"marks.{rank}").stat().st_size


def wait_until_stopped(*pids):
    jobs.wait_until(lambda: all(map(hosts.is_stopped, pids)), f"{pids} to stop", 30)


def wait_for_eviction(network):
    client = holdfast.Client(network.command(0))
    jobs.wait_until(lambda: "node host2 is down" in client.run("events").stdout, "the eviction", 30)


def check_all_go_on(job, folder):
    for rank, before in enumerate([marks(folder, rank) for rank in job.pids]):
        jobs.wait_until(lambda: marks(folder, rank) > before + 2, lambda: f"rank {rank} to go on: {job}", 30)
    (folder / "stop").touch()
    assert job.wait().status == 0 and job.stdout.count("finished") == len(job.pids), job


@pytest.mark.skipif(not has_io_uring(), reason="io_uring is forbidden")
@pytest.mark.parametrize("phase, wrapper", [("during", []), ("during", WRAPPER), ("after", [])],
                         ids=["plain", "wrapped", "finalized"])
def test_a_thawed_rank_does_nothing(network, tmp_path, phase, wrapper):
    """Only the rank's group is continued, and several times, so that no other process can have stopped it."""
    with on_hosts(network, tmp_path, *wrapper, SCRIBBLER, phase) as job:
        rank, group = job.pids[2], os.getpgid(job.pids[2])
        network.freeze(2)
        wait_for_eviction(network)
        before = marks(tmp_path, 2)
        for _ in range(3):
            os.killpg(group, signal.SIGCONT)
            wait_until_stopped(rank, group)
            time.sleep(0.01)
        network.thaw(2)
        jobs.wait_until(lambda: not network.processes(2), "the host to be empty", 30)
        assert marks(tmp_path, 2) == before


@pytest.mark.parametrize("phase", ["before", "during"])
def test_ranks_stop_when_their_daemon_alone_does(network, tmp_path, phase):
    with on_hosts(network, tmp_path, *WRAPPER, SCRIBBLER, phase) as job:
        agent.send_signal(daemons(network.processes(2)), signal.SIGSTOP)
        wait_until_stopped(job.pids[2], os.getpgid(job.pids[2]))
        wait_for_eviction(network)


def test_a_child_in_a_session_of_its_own_is_paused_and_resumed(network, tmp_path):
    with on_hosts(network, tmp_path, "sh", "-c", 'setsid "$0" before & wait', SCRIBBLER) as job:
        network.partition([0], [1], [2], [3])
        wait_until_stopped(*job.pids.values())
        network.heal()
        check_all_go_on(job, tmp_path)


@pytest.mark.parametrize("stopped", ["everything", "daemons"])
def test_ranks_go_on_undisturbed_with_a_new_lease(tmp_path, stopped):
    with locally(tmp_path, 3, "sleeping") as job:
        pids = job.processes() if stopped == "everything" else daemons(job.processes())
        for _ in range(2):
            agent.send_signal(pids, signal.SIGSTOP)
            time.sleep(NODE_TIMEOUT_S)
            wait_until_stopped(*job.pids.values())
            agent.send_signal(pids[::-1], signal.SIGCONT)
            before = marks(tmp_path, 0)
            jobs.wait_until(lambda: marks(tmp_path, 0) > before + 2, lambda: f"the ranks to go on: {job}", 30)
        check_all_go_on(job, tmp_path)


def test_ranks_on_one_node_need_no_lease(tmp_path):
    with locally(tmp_path, 1, "during") as job:
        agent.send_signal(pids := daemons(job.processes()), signal.SIGSTOP)
        time.sleep(1.2 * NODE_TIMEOUT_S)
        assert pids and not any(map(hosts.is_stopped, job.pids.values()))
        agent.send_signal(pids, signal.SIGCONT)
        check_all_go_on(job, tmp_path)


def test_a_rank_that_a_user_has_stopped_is_left_alone(tmp_path):
    with locally(tmp_path, 3, "sleeping") as job:
        os.kill(job.pids[1], signal.SIGSTOP)
        time.sleep(1.5 * NODE_TIMEOUT_S)
        assert hosts.is_stopped(job.pids[1]) or "paused" in job.stderr, job
        os.kill(job.pids[1], signal.SIGCONT)
        check_all_go_on(job, tmp_path)
