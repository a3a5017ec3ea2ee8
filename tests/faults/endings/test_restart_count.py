"""The count of restarts starts again after progress."""

from support import worker
from support.worker import RESTART


def test_a_new_checkpoint_starts_the_count_again():
    job = worker.run(f"-n 2 {RESTART} --max-restarts 1", "init checkpoint 1:raise_until_restart=4 finalize")
    assert job.status == 0 and "restart 4" in job.stderr, job


def test_a_failure_of_another_kind_does_so_once():
    job = worker.run(f"-n 1 {RESTART} --max-restarts 2", "init 1st:raise=10 raise=9")
    assert job.status == 137 and job.stderr.count("restarting") == 3, job


def test_a_program_that_checkpoints_before_each_crash_ends_all_the_same():
    job = worker.run(f"-n 1 {RESTART} --max-restarts 1", "init checkpoint raise=9")
    assert job.status == 137 and job.stderr.count("restarting") == 100, job
