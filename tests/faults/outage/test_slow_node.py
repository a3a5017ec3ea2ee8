"""A node that crawls is named once, and one that is merely busy is not."""

import os
import re
import time

from support import jobs, standing, workload

WORK = [workload.PROGRAM, "until=stop", "pause=20000"]
DELAY_S = 0.9
ATTEMPTS = 30


def named(text):
    return re.findall(r"node (\w+) is slow", text)


def crawl(begin, end, is_noticed):
    """Goes on for one more delay after it is noticed."""
    for _ in range(ATTEMPTS):
        noticed = is_noticed()
        begin()
        time.sleep(DELAY_S)
        end()
        if noticed:
            return
        time.sleep(DELAY_S)


def finish(job, folder, ranks):
    (folder / "stop").touch()
    assert job.wait().status == 0 and workload.finishers(job.stdout) == list(range(ranks)), job


def test_late_heartbeats(network, tmp_path):
    with jobs.Job(network.mpiexec(jobs.MPIEXEC, "-n", 4, *WORK), cwd=tmp_path) as job:
        job.wait_for_output("runs among", 4)
        crawl(lambda: network.partition([2], [0, 1, 3]), network.heal, lambda: named(job.stderr))
        finish(job, tmp_path, 4)
        assert named(job.stderr) == ["host2"] and "its heartbeats were late" in job.stderr, job


def test_stalls_are_told_to_the_log_and_to_the_jobs_that_run_there(network, tmp_path):
    with standing.Cluster(4, network, node_timeout=None) as cluster:
        def submit(hosts):
            return jobs.Job(cluster[0].command(jobs.MPIEXEC, "-n", 2, "--host", hosts, *WORK), env=cluster[0].env,
                            cwd=tmp_path)

        with submit("host0,host1") as first, submit("host1,host2") as second, submit("host2,host3") as elsewhere:
            for job in first, second, elsewhere:
                job.wait_for_output("runs among", 2)
            crawl(lambda: network.freeze(1), lambda: network.thaw(1), lambda: named(first.stderr))
            for job in first, second, elsewhere:
                finish(job, tmp_path, 2)
            assert named(first.stderr) == named(second.stderr) == ["host1"], first
            assert cluster[1].log.count("on host1: node host1 is slow") == 1, cluster[1].job
            assert not named(elsewhere.stderr), elsewhere


def test_a_crowded_machine_is_not_slow(tmp_path):
    """The daemons share one core with twelve ranks that compute."""
    core = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", core, jobs.MPIEXEC, "-n", 12, "--virtual-nodes", 3, workload.PROGRAM, "until=stop",
               "spin=500000"]
    with jobs.Job(command, cwd=tmp_path) as job:
        jobs.wait_until(lambda: len(job.processes()) > 12, "the ranks")
        time.sleep(float(os.environ.get("BUSY_SECONDS", 3)))
        finish(job, tmp_path, 12)
        assert not named(job.stderr), job
