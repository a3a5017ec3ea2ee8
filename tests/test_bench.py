"""The benchmark builds, runs its own data checks, and prints a figure for each row. No speed is judged here."""

import re
import sys

import pytest

from bench.samples import Sample, Samples
from support import hosts, jobs


def bench(*options):
    return jobs.run(sys.executable, "-B", "-m", "bench", "--build", jobs.BUILD, "--repeats", 1, *options,
                    env={"PYTHONPATH": str(jobs.ROOT / "tests")})


def test_a_row_of_each_kind_gets_a_figure():
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    names = ["strided", "bcast-1m", "accumulate-64k", "net/burst", "threads-4", "empty-2", "standing-2", "agree",
             "kill-rank", "kill-host", "repair", "restart", "app/faces", "app/pscw:1024", "sweep-allreduce:4",
             "sweep-alltoall:4096"]
    job = bench("--peers", "none", "--rows", ",".join(names))
    printed = re.findall(r" (\S+) +\S+ +\S+ +[\d,.]+ ±\d+% +-$", job.stdout, re.MULTILINE)
    assert job.status == 0 and printed == names, job


def test_only_figures_from_one_distance_are_compared():
    samples, wanted = Samples(), {"ours": 2, "theirs": 2}
    samples.series.update(ours=[Sample(1, 0.1), Sample(5, 0.5), Sample(2, 0.12)], theirs=[Sample(6, 0.55)])
    assert samples.near(samples.best_distance(wanted), "ours") == [5] and samples.lacking(wanted) == {*wanted}
    samples.series["theirs"] += [Sample(3, 0.11), Sample(4, 0.1)]
    assert samples.near(samples.best_distance(wanted), "theirs") == [3, 4] and not samples.lacking(wanted)


@pytest.mark.parametrize("option, choice", [("--rows", "trip-8"), ("--peers", "ob1")])
def test_an_unknown_name_gets_the_choices(option, choice):
    job = bench(option, "nonesuch")
    assert job.status == 2 and "nonesuch" in job.stderr and choice in job.stderr, job
