"""Checkpoints in a cgroup with little memory, and in a directory that the nodes do not share."""

import pytest

from support import jobs

MIB = 1 << 20
# Each sets up a cgroup whose parent has the limit, in a private /sys/fs/cgroup.
CGROUPS = {
    "v1": "echo 4:memory:/job/step >list; mkdir -p memory/job/step; cd memory/job; echo {limit} >memory.limit_in_bytes;"
          "echo {used} >memory.usage_in_bytes; echo total_inactive_file {cache} >memory.stat",
    "v2": "echo 0::/job/step >list; mkdir -p job/step; cd job; echo max >step/memory.max; echo {limit} >memory.max;"
          "echo {used} >memory.current; echo inactive_file {cache} >memory.stat"}


@pytest.fixture(autouse=True)
def mounts():
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)


@pytest.mark.parametrize("cache, outcome", [(0, "no memory"), (50 * MIB, "saved")])
@pytest.mark.parametrize("version", CGROUPS)
def test_a_cgroups_limit_gives_an_error_and_not_a_kill(version, cache, outcome):
    setup = CGROUPS[version].format(limit=100 * MIB, used=90 * MIB, cache=cache)
    job = jobs.mpiexec("-n", 1, *jobs.with_small_disk("/sys/fs/cgroup", "1m"), "sh", "-ec",
                       f'cd /sys/fs/cgroup; {setup}; echo 0 >memory.swap.max;'
                       'mount --bind /sys/fs/cgroup/list /proc/$$/cgroup; exec "$0"',
                       jobs.program("faults/checkpoint/large"))
    assert (job.status, job.stdout) == (0, outcome + "\n"), job


def test_a_directory_that_the_nodes_do_not_share_is_an_error(tmp_path):
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, "--checkpoint-dir", tmp_path,
                       *jobs.with_small_disk(tmp_path, "1m"), jobs.program("faults/checkpoint/adder"))
    assert job.status and "not shared by all nodes" in job.stderr and "MPI_ERR_IO" in job.stderr, job
