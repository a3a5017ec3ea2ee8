"""Parents outlive a spawned process that fails after MPI_Comm_disconnect, and no other."""

import pytest

from support import jobs, worker


def family(parents, children):
    return f"init spawn={len(parents.split()) + 1} {parents} exit=0 init {children}"


@pytest.mark.parametrize("policy, failure, status", [
    ("abort", "raise=9", 137), ("abort", "abort=7", 7), ("abort", "exit=5", 5), ("restart", "abort=7", 7),
    ("restart", "exit=5", 5), ("continue", "abort=7", 7)])
@pytest.mark.parametrize("spread", ["", "--virtual-nodes 2"])
def test_parents_go_on(spread, policy, failure, status, tmp_path):
    steps = family("disconnect await=go barrier agree finalize say=done", f"disconnect 1:{failure} await=never")
    with worker.start(f"-n 2 {spread} --on-failure {policy}", steps, cwd=tmp_path) as job:
        jobs.wait_until(lambda: job.stderr, "the failure", 30)
        (tmp_path / "go").touch()
        assert job.wait().status == status and job.stdout.count("done") == 2, job
    assert "its parents go on" in job.stderr and len(job.stderr.splitlines()) == 1, job


def test_a_kill_still_restarts_the_job():
    job = worker.run(f"-n 2 {worker.RESTART}", family("disconnect finalize", "disconnect 1st:1:raise=9 finalize"))
    assert job.status == 0 and "restart 1" in job.stderr, job


def test_a_child_that_is_still_connected_ends_the_job():
    assert worker.run("-n 2", family("await=never", "1:abort=7 await=never")).status == 7
