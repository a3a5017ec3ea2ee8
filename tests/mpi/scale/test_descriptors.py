"""A job's descriptors fit under the usual hard limit."""
from support import jobs


def test_a_window_can_be_made_after_an_all_to_all_between_nodes():
    program = jobs.program("mpi/scale/alltoall_then_window")
    job = jobs.run("prlimit", "--nofile=1024", jobs.MPIEXEC, "-n", 64, "--virtual-nodes", 2, "--node-timeout", 30,
                   program, env={"HOLDFAST_NETWORK": "tcp"})
    assert job.status == 0 and job.stdout.count("finished") == 64, job
