"""mpi4py, built from source against this build. `make check-python` runs this."""

import os

from support import jobs


def test_its_own_revoke_shrink_and_agree_are_real(tmp_path):
    python = os.environ["MPI_PYTHON"]
    job = jobs.run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", tmp_path, jobs.ROOT)
    assert job.status == 0, job
    job = jobs.mpiexec("-n", 4, "--on-failure", "continue", python, "-B", "-m", "mpi4py",
                       jobs.ROOT / "tests" / "python" / "calls.py", "own", env={"PYTHONPATH": str(tmp_path)})
    assert job.status == 0 and job.stdout == "finished\n" * 3, job
