"""The benchmark builds, runs its own data checks, and prints a figure for each row. No speed is judged here."""

import re
import sys

import pytest

from support import hosts, jobs


def bench(*options):
    return jobs.run(sys.executable, "-B", "-m", "bench", "--build", jobs.BUILD, "--repeats", 1, *options,
                    env={"PYTHONPATH": str(jobs.ROOT / "tests")})


def test_a_row_of_each_kind_gets_a_figure():
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    names = ["strided", "bcast-1m", "accumulate-64k", "net/burst", "threads-4", "empty-2", "standing-2", "agree",
             "kill-rank", "kill-host", "repair", "restart", "sweep-allreduce:4", "sweep-alltoall:4096"]
    job = bench("--peers", "none", "--rows", ",".join(names))
    assert job.status == 0 and re.findall(r" (\S+) +\S+ +[\d,.]+ ±\d+% +-$", job.stdout, re.MULTILINE) == names, job


@pytest.mark.parametrize("option, choice", [("--rows", "trip-8"), ("--peers", "ob1")])
def test_an_unknown_name_gets_the_choices(option, choice):
    job = bench(option, "nonesuch")
    assert job.status == 2 and "nonesuch" in job.stderr and choice in job.stderr, job
