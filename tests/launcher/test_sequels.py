"""A wrapper runs several MPI programs in turn."""

import pytest

from support import hosts, jobs

WORKER = jobs.program("faults/endings/worker")
THREE = '"$0" init barrier say=one finalize && "$0" init barrier say=two finalize && ' \
    'exec "$0" init barrier say=three finalize'


@pytest.mark.parametrize("spread", [[], ["--virtual-nodes", 3, "--encrypt"]])
def test_each_program_has_all_ranks(spread):
    job = jobs.mpiexec("-n", 5, *spread, "sh", "-c", f"{THREE.replace('exec ', '')}; exec $1", WORKER,
                       jobs.BUILD / "examples" / "ring_plain")
    assert job.status == 0 and not job.stderr, job
    assert [job.stdout.count(word) for word in ("one", "two", "three", "answer")] == [5, 5, 5, 1], job


def test_between_hosts(network):
    job = jobs.run(*network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host0,host1:2,host2",
                                    "sh", "-c",
                                    THREE, WORKER))
    assert job.status == 0 and job.stdout.count("three") == 4 and not job.stderr, job


@pytest.mark.parametrize("steps", ["1:raise=9 barrier", "finalize 1:exit=4"])
def test_the_wrapper_cannot_hide_a_later_programs_failure(steps):
    job = jobs.mpiexec("-n", 3, "--virtual-nodes", 2, "sh", "-c", f'"$0" init finalize; "$0" init {steps}; true',
                       WORKER)
    assert job.status == (137 if "raise" in steps else 4), job


def test_a_restart_begins_with_the_first_program():
    job = jobs.mpiexec("-n", 2, "--on-failure", "restart", "sh", "-c",
                       '"$0" init say=one finalize; "$0" init barrier 1st:1:raise=9 barrier say=two finalize', WORKER)
    assert job.status == 0 and job.stdout.count("one") == 4 and job.stdout.count("two") == 2, job
