"""mpi4py, built from source against this build. `make check-python` runs these."""

import os
import signal
from pathlib import Path

from support import jobs

PYTHON = [os.environ["MPI_PYTHON"], "-B", "-m", "mpi4py"]
ENV = {"PYTHONPATH": str(jobs.BUILD / "lib" / "python")}


def test_revoke_shrink_and_agree_are_real():
    program = Path(__file__).with_name("python_calls.py")
    job = jobs.mpiexec("-n", 4, "--on-failure", "continue", *PYTHON, program, env=ENV)
    assert job.status == 0 and job.stdout == "finished\n" * 3, job


def test_the_example_survives_a_killed_rank_with_the_answer_of_the_c_one(tmp_path):
    expected = jobs.mpiexec("-n", 4, jobs.BUILD / "examples" / "ring_repair", 200, 0).stdout
    command = [jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 2, "--on-failure", "continue", "--checkpoint-dir", tmp_path,
               *PYTHON, jobs.ROOT / "examples" / "ring_repair.py", 200, 10000]
    with jobs.Job(command, env=ENV) as job:
        jobs.wait_until(lambda: job.status is not None or any(tmp_path.glob("ring/*")), "a checkpoint")
        victim = next(pid for pid in job.processes()
                      if b"HOLDFAST_RANK=2\0" in Path(f"/proc/{pid}/environ").read_bytes())
        os.kill(victim, signal.SIGKILL)
        job.wait()
    assert job.status == 0 and job.stdout.startswith("resumed at step") and "rank 2" in job.stderr, job
    assert expected.startswith("answer") and job.stdout.endswith(expected), job
