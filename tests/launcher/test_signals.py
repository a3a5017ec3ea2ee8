"""Signals reach every rank, and nothing outlives the job, however that ends."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest

from support import hosts, jobs

SPREAD = [jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 2]
LAUNCHED = jobs.program("mpi/launched")
# Each rank has a child in its process group, and an orphan in a session of its own.
FAMILY = ["sh", "-c", 'sleep 600 & (setsid sleep 600 &); echo daemon $HOLDFAST_NODE $PPID; exec "$0" "$@"', LAUNCHED]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_cancels_reaches_every_rank(number):
    script = f"trap 'echo caught; exit' {number:d}; echo ready; while :; do sleep 600 & wait; done"
    with jobs.Job([*SPREAD, "sh", "-c", script]) as job:
        job.wait_for_output("ready", 4)
        job.process.send_signal(number)
        assert job.wait().status == 128 + number and job.stdout.count("caught") == 4, job
        job.wait_until_gone()


def test_ctrl_c_at_a_terminal_reaches_each_rank_once():
    """A terminal signals its whole foreground process group."""
    script = "trap 'echo caught' INT; echo ready; while :; do sleep 600 & wait; done"
    command = [*SPREAD, "--grace", 2, "--on-failure", "continue", "sh", "-c", script]
    with jobs.Job(command, start_new_session=True) as job:
        job.wait_for_output("ready", 4)
        os.killpg(job.process.pid, signal.SIGINT)
        # These ranks go on, so only the SIGKILL after the grace period ends them.
        assert job.wait().status == 128 + signal.SIGINT and job.stdout.count("caught") == 4, job
        job.wait_until_gone()


def test_a_user_signal_is_passed_on_and_the_job_goes_on():
    script = "trap 'echo first' USR1; trap 'exit 0' USR2; echo ready; while :; do sleep 0.05 & wait; done"
    with jobs.Job([*SPREAD, "sh", "-c", script]) as job:
        job.wait_for_output("ready", 4)
        job.process.send_signal(signal.SIGUSR1)
        job.wait_for_output("first", 4)
        job.process.send_signal(signal.SIGUSR2)
        assert job.wait().status == 0, job


def test_a_stopped_rank_is_alive():
    command = [*SPREAD, "--node-timeout", 1, "sh", "-c", 'echo pid $$; exec "$0" "$@"', LAUNCHED, "raise", 3]
    with jobs.Job([*command, f"{signal.SIGSTOP:d}"]) as job:
        job.wait_for_output(" of 4", 4)
        pids = [int(pid) for pid in re.findall(r"pid (\d+)", job.stdout)]
        (stopped,) = jobs.wait_until(lambda: list(filter(hosts.is_stopped, pids)), "rank 3 to stop")
        time.sleep(1.5)
        os.kill(stopped, signal.SIGCONT)
        assert job.wait().status == 0 and job.stdout.count("finished") == 4, job


def test_the_children_of_ranks_go_with_the_job():
    job = jobs.run(*SPREAD, "--grace", 0.2, *FAMILY)
    assert job.status == 0 and job.stdout.count("finished") == 4, job


@pytest.mark.parametrize("victims", ["mpiexec", "node0", "node1", "node0 node1", "mpiexec node0 node1"])
def test_sigkill_leaves_nothing(tmp_path, victims):
    command = [*SPREAD, "--node-timeout", 1, *FAMILY, "wait"]
    with jobs.Job(command, cwd=tmp_path, env={"TMPDIR": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}) as job:
        job.wait_for_output("waiting", 4)
        pids = {"mpiexec": job.process.pid, **dict(re.findall(r"daemon (\w+) (\d+)", job.stdout))}
        mapped = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in job.processes())
        for victim in victims.split():
            # The first victim's death may already have ended the next.
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pids[victim]), signal.SIGKILL)
        job.wait_until_gone()
        assert job.wait().status != 0, job
    assert not list(tmp_path.iterdir()) and "/dev/shm" not in mapped


def test_sigkill_of_mpiexec_empties_every_host(network, tmp_path):
    with jobs.Job(network.mpiexec(jobs.MPIEXEC, "--node-timeout", 1, *FAMILY, "wait"), cwd=tmp_path) as job:
        job.wait_for_output("waiting", 4)
        job.process.kill()
        jobs.wait_until(lambda: not network.processes(), "the hosts to be empty", 30)
    assert not list(tmp_path.iterdir())
