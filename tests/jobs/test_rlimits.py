"""The submitter's resource limits go with a job, and large ones do no harm."""

import resource

import pytest

from support import jobs
from support.standing import Cluster

AGENT = jobs.ROOT / "tests/support/local_agent.sh"
SHOW = ["bash", "-c", "echo $(ulimit -Ss) $(ulimit -Sn) $(ulimit -Hn) $(ulimit -St)"]
SANITIZED = b"__asan_init" in (jobs.BUILD / "bin" / "mpiexec").read_bytes()

pytestmark = pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY,
                                reason="the stack has a hard limit")


def under(limits, *words):
    return ["bash", "-ec", f'{limits}; exec "$@"', "bash", *words]


def test_a_standing_cluster_gives_the_submitters_limits_within_the_daemons_hard_ones():
    with Cluster(2, start=False) as cluster:
        cluster[0].start(prefix=under("ulimit -Ss 8192"))
        cluster[1].start(prefix=under("ulimit -s 65536 -n 500"))
        cluster.wait_until_formed()
        limits = "ulimit -S -s unlimited -t 900 -n 600; ulimit -Hn 700"
        seen = [jobs.run(*under(limits, jobs.MPIEXEC, "--host", node, *SHOW), env=cluster[1].env).stdout
                for node in ("node0", "node1")]
        assert seen == ["unlimited 600 700 900\n", "65536 500 500 900\n"]


def test_the_limits_of_a_far_shell_are_raised_and_never_lowered(tmp_path):
    (tmp_path / "agent").write_text(f'#!/bin/bash\nulimit -S -s 8192 -t unlimited\nulimit -n 800\nexec {AGENT} "$@"\n')
    (tmp_path / "agent").chmod(0o755)
    job = jobs.run(*under("ulimit -S -s unlimited -t 900 -n 600", jobs.MPIEXEC, "--agent", tmp_path / "agent", "--host",
                          "far", *SHOW))
    assert job.stdout == "unlimited 800 800 unlimited\n", job


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs terabytes of address space")
@pytest.mark.parametrize("words", ["", "--on-failure restart --virtual-nodes 2", "--pmix"])
def test_a_huge_stack_limit_does_not_use_up_the_address_space(words):
    job = jobs.run(*under("ulimit -s 2097152 -v 2000000", jobs.MPIEXEC, "-n", 2, *words.split(), "sh", "-c",
                          "ulimit -s"))
    assert (job.status, job.stdout) == (0, "2097152\n" * 2), job
