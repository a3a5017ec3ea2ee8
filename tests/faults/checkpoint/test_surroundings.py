"""Checkpoints in a cgroup with little memory, and in a directory that the nodes do not share."""

import os
import signal

import pytest

from support import jobs
from support.driven import MIB, Driven, bytes_held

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


def in_cgroup(version, cache, for_all=False):
    """Only the command itself sees its made-up cgroup, unless the limit is on the root, and so `for_all`."""
    setup = CGROUPS[version].format(limit=100 * MIB, used=90 * MIB, cache=cache)
    setup += "; cp memory.* .." * for_all
    return [*jobs.with_small_disk("/sys/fs/cgroup", "1m"), "sh", "-ec",
            f'(cd /sys/fs/cgroup; {setup}; echo 0 >memory.swap.max);'
            'mount --bind /sys/fs/cgroup/list /proc/$$/cgroup; exec "$@"', "sh"]


@pytest.mark.parametrize("cache", [0, 85 * MIB])
@pytest.mark.parametrize("version", CGROUPS)
def test_what_does_not_fit_in_the_ranks_cgroup_goes_to_the_cache(version, cache, tmp_path):
    with Driven(tmp_path, 1, 20 * MIB, "--checkpoint-cache", tmp_path / "cache", *in_cgroup(version, cache)) as job:
        assert job.do("whole", "sparse", "restore") == 2
        assert (bytes_held(job.daemons[0], tmp_path / "cache") >= 20 * MIB) == (not cache)
        assert (bytes_held(job.daemons[0]) >= 20 * MIB) == bool(cache)
        job.end()
    assert not list(tmp_path.glob("cache/*"))


@pytest.mark.parametrize("with_directory", [False, True])
def test_without_a_cache_it_goes_to_the_checkpoint_directory_or_fails(with_directory, tmp_path):
    directory = ["--checkpoint-dir", tmp_path] * with_directory
    job = jobs.mpiexec("-n", 1, "--checkpoint-cache", "/dev/null/none", *directory, *in_cgroup("v2", 0),
                       jobs.program("faults/checkpoint/large"))
    assert (job.status, job.stdout) == (0, "saved\n" if with_directory else "no memory\n"), job


def test_a_directory_that_the_nodes_do_not_share_is_an_error(tmp_path):
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, "--checkpoint-dir", tmp_path,
                       *jobs.with_small_disk(tmp_path, "1m"), jobs.program("faults/checkpoint/adder"))
    assert job.status and "not shared by all nodes" in job.stderr and "MPI_ERR_IO" in job.stderr, job


@pytest.mark.parametrize("keeping", [[], ["--checkpoint-parity", "2+1"]])
def test_a_job_whose_checkpoints_are_all_in_the_cache_loses_a_node(keeping, tmp_path):
    with Driven(tmp_path, 3, 20 * MIB, "--virtual-nodes", 3, "--checkpoint-cache", tmp_path / "cache", *keeping,
                prefix=in_cgroup("v2", 0, for_all=True)) as job:
        assert job.do("whole", "sparse") == 2 and max(map(bytes_held, job.daemons)) < MIB
        os.kill(job.daemons[1], signal.SIGKILL)
        assert job.wait_for_start() == 2 and job.do("whole", "restore") == 3
        job.end()
