"""The library's thread starts, and has a stack, whatever the limits on the program's."""

import os

import pytest

from support import jobs


@pytest.mark.parametrize("limits", ["-s unlimited", "-s 256", "-s 2097152 -v 8388608", "-s 2097152 -v 1048576"])
def test_limits(limits):
    if jobs.run("bash", "-c", f"ulimit {limits}").status:
        pytest.skip("the hard limits are lower")
    program = jobs.program("mpi/rma/thread_local")
    if "-v" in limits and "libasan" in jobs.run("ldd", program).stdout:
        pytest.skip("a sanitizer needs more address space")
    if "-v 1048576" in limits and os.environ.get("HOLDFAST_NETWORK") == "ucx":
        pytest.skip("UCX gives its own thread the default stack, which does not fit")
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, "bash", "-c", f'ulimit {limits}; exec "$0"', program)
    assert job.status == 0 and job.stdout == "finished\n" * 2, job
