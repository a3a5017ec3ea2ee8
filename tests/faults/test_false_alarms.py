"""Load and stalls evict no one. `make soak` runs these at full size and with the default node timeout."""

import os
import signal
import time

from support import agent, jobs, workload

BUSY_S = float(os.environ.get("BUSY_SECONDS", 0))
STOP_S = float(os.environ.get("STOP_SECONDS", 0))


def start(folder, ranks, nodes, options, *arguments):
    return jobs.Job([jobs.MPIEXEC, "-n", ranks, "--virtual-nodes", nodes, "--on-failure", "continue", *options,
                     workload.PROGRAM, "until=stop", *arguments], cwd=folder)


def check_all_finish(job, folder, ranks):
    (folder / "stop").touch()
    job.wait().wait_until_gone()
    assert job.status == 0 and workload.finishers(job.stdout) == list(range(ranks)), job


def test_busy_ranks(tmp_path):
    """Between rounds each rank computes without calling MPI."""
    ranks, nodes = (64, 8) if BUSY_S else (8, 4)
    with start(tmp_path, ranks, nodes, [], "spin=20000") as job:
        job.wait_for_output("runs among", ranks)
        time.sleep(BUSY_S or 0.3)
        check_all_finish(job, tmp_path, ranks)


def test_everything_is_stopped_and_continued(tmp_path):
    ranks, nodes, options = (64, 8, []) if STOP_S else (8, 4, ["--node-timeout", workload.NODE_TIMEOUT_S])
    with start(tmp_path, ranks, nodes, options, "pause=20000") as job:
        job.wait_for_output("runs among", ranks)
        pids = job.processes()
        agent.send_signal(pids, signal.SIGSTOP)
        time.sleep(STOP_S or 2 * workload.NODE_TIMEOUT_S)
        agent.send_signal(pids, signal.SIGCONT)
        # A wrong verdict could take a timeout to come.
        time.sleep(STOP_S / 2 or 1.2 * workload.NODE_TIMEOUT_S)
        check_all_finish(job, tmp_path, ranks)
