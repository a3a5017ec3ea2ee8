"""From a signal that ends a job until SIGKILL, all of MPI works. A node that shuts down is a lost node."""

import contextlib
import os
import signal

import pytest

from support import holdfast, hosts, jobs, standing, worker
from support.worker import RESTART

CATCH = f"catch={signal.SIGTERM:d} catch={signal.SIGINT:d}"
SAVE = f"init {CATCH} say=ready signalled agree checkpoint barrier finalize say=saved"


def terminate(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


@pytest.mark.parametrize("wrapper", [None, "tee"])
@pytest.mark.parametrize("options", ["", f"--virtual-nodes 3 {RESTART}"])
def test_a_program_saves_after_sigterm(options, wrapper):
    with worker.start(f"-n 3 {options}", SAVE, wrapper) as job:
        job.wait_for_output("ready", 3)
        job.process.terminate()
        assert job.wait().status == 143 and job.stdout.count("saved") == 3 and not job.stderr, job
        job.wait_until_gone()


def test_the_grace_period_is_longer_than_a_moment():
    with worker.start("-n 2", f"init {CATCH} say=ready signalled sleep=2500 finalize say=saved") as job:
        job.wait_for_output("ready", 2)
        job.process.terminate()
        job.process.terminate()
        assert job.wait().status == 143 and job.stdout.count("saved") == 2, job


def test_a_rank_saves_although_the_others_have_died_of_the_signal():
    with worker.start("-n 3", f"init 0:catch={signal.SIGTERM:d} say=ready signalled sleep=300 say=saved") as job:
        job.wait_for_output("ready", 3)
        job.process.terminate()
        assert job.wait().status == 143 and job.stdout.count("saved") == 1, job


def test_what_still_runs_after_the_grace_period_is_killed():
    with worker.start("-n 2 --virtual-nodes 2 --grace 0.3", f"init {CATCH} say=ready await=never") as job:
        job.wait_for_output("ready", 2)
        job.process.terminate()
        assert job.wait().status == 143 and job.stderr.count("grace period has passed") == 1, job
        job.wait_until_gone()


def test_a_second_ctrl_c_kills_at_once():
    with worker.start("-n 2 --grace 1h", f"init {CATCH} say=ready signalled say=caught await=never") as job:
        job.wait_for_output("ready", 2)
        job.process.send_signal(signal.SIGINT)
        job.wait_for_output("caught", 2)
        job.process.send_signal(signal.SIGINT)
        assert job.wait(30).status == 130, job
        job.wait_until_gone()


@pytest.mark.parametrize("order", [sorted, lambda pids: sorted(pids, reverse=True)], ids=["oldest", "youngest"])
@pytest.mark.parametrize("wrapper", [None, "cleanup"])
@pytest.mark.parametrize("options", ["", f"--virtual-nodes 3 {RESTART}"])
def test_a_program_saves_after_sigterm_to_every_process(options, wrapper, order, tmp_path):
    with worker.start(f"-n 3 {options} --checkpoint-dir saved", SAVE, wrapper, cwd=tmp_path) as job:
        job.wait_for_output("ready", 3)
        terminate(order(job.processes()))
        assert job.wait().status == 143 and job.stdout.count("saved") == 3, job
        job.wait_until_gone()
    job = worker.run("-n 3 --checkpoint-dir saved --checkpoint-adopt", "init restore finalize", cwd=tmp_path)
    assert job.stdout == "version 1\n" * 3, job


@pytest.mark.parametrize("first", ["rank", "daemon"])
@pytest.mark.parametrize("reaction", ["abort=3", "exit=1", "exit=0", "finalize"])
def test_a_node_that_shuts_down_is_a_lost_node(reaction, first, tmp_path):
    steps = f"init {CATCH} say=ready 1st:1:signalled 1:write 1st:1:{reaction} barrier finalize say=done"
    with worker.start(f"-n 3 --virtual-nodes 3 {RESTART}", steps, cwd=tmp_path) as job:
        terminate(worker.said(job, "ready", 3)[1][::1 if first == "rank" else -1])
        assert job.wait().status == 0 and job.stdout.count("done") == 3 and "restart 2" not in job.stderr, job


def test_a_standing_daemon_that_is_stopped_gives_its_ranks_the_grace_period(tmp_path):
    steps = f"init {CATCH} say=ready 1st:1:signalled 1st:1:sleep=300 1st:1:write 1st:1:abort=3 barrier finalize"
    with standing.Cluster(3, slots=1) as cluster, \
            worker.start(f"-n 2 {RESTART}", steps, cwd=tmp_path, env=cluster[0].env) as job:
        job.wait_for_output("ready", 2)
        cluster[1].stop()
        assert job.wait().status == 0 and (tmp_path / "part.1").exists() and "node1 was lost" in job.stderr, job


def test_mpiexec_has_the_status_when_its_standing_daemon_stops_with_a_rank(tmp_path):
    with standing.Cluster(2, slots=1) as cluster, \
            worker.start("-n 2", "init say=ready await=never", cwd=tmp_path, env=cluster[0].env) as job:
        job.wait_for_output("ready", 2)
        cluster[0].stop()
        assert job.wait().status == 137 and "node0 was lost" in job.stderr, job


def test_holdfast_kill_gives_the_grace_period():
    with standing.Cluster(2, slots=1) as cluster, worker.start("-n 2", SAVE, env=cluster[0].env) as job:
        job.wait_for_output("ready", 2)
        assert jobs.run(holdfast.HOLDFAST, "kill", "worker", env=cluster[1].env).status == 0
        assert job.wait().status == 143 and job.stdout.count("saved") == 2, job


@pytest.mark.parametrize("spread", ["", "--virtual-nodes 2"])
def test_ctrl_z_stops_the_ranks_too(spread, tmp_path):
    with worker.start(f"-n 2 {spread}", "init say=ready await=go barrier finalize", cwd=tmp_path,
                      start_new_session=True) as job:
        pids = [job.process.pid, *(pid for pid, _ in worker.said(job, "ready", 2).values())]
        job.process.send_signal(signal.SIGTSTP)
        jobs.wait_until(lambda: all(map(hosts.is_stopped, pids)), "mpiexec and the ranks to stop", 30)
        (tmp_path / "go").touch()
        job.process.send_signal(signal.SIGCONT)
        assert job.wait().status == 0 and not job.stderr, job


@pytest.mark.parametrize("options, status", [
    ("--virtual-nodes 3 --node-timeout 1", 137), (f"--virtual-nodes 3 --node-timeout 1 {RESTART}", 0), ("", 0),
    ("--virtual-nodes 2", 0)])
def test_mpiexec_has_the_status_although_its_daemon_is_stopped(options, status, tmp_path):
    with worker.start(f"-n 3 {options}", "init say=ready await=go barrier finalize say=done", cwd=tmp_path) as job:
        daemon = worker.said(job, "ready", 3)[0][1]
        os.kill(daemon, signal.SIGSTOP)
        jobs.wait_until(lambda: hosts.is_stopped(daemon), "the daemon to stop")
        (tmp_path / "go").touch()
        assert job.wait(60).status == status and (status or job.stdout.count("done") == 3), job
        job.wait_until_gone()
