"""What the library says of GPUs is true, and a copy that fails is a rank's failure."""

import sys

from support import gpu, jobs

ASKING = jobs.program("gpu/asking")


def answer(env):
    job = jobs.mpiexec("-n", "1", ASKING, env=env)
    assert job.status == 0, job
    return job.stdout.strip()


def test_support_follows_the_driver_and_the_setting():
    assert answer(gpu.ENVIRONMENT) == "1 1 mpi,system,cuda"
    assert answer({**gpu.ENVIRONMENT, "HOLDFAST_GPU": "no"}) == "0 0 mpi,system"
    has_driver = not jobs.run(sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").status
    assert answer({}) == ("1 1 mpi,system,cuda" if has_driver else "0 0 mpi,system")


def test_a_failed_copy_ends_its_rank_and_names_the_cause():
    job = jobs.mpiexec("-n", "1", ASKING, "overrun", env=gpu.ENVIRONMENT)
    assert job.status and "rank 0 cannot reach a buffer on its GPU: cuMemcpyAsync: invalid argument" in job.stderr, job
