"""A far shell that prints before it runs the daemon."""

import pytest

from support import jobs

WHERE = ["sh", "-c", "echo $HOLDFAST_NODE"]


def agent(folder, script):
    (folder / "agent").write_text(f'#!/bin/sh\n{script}\nexec {jobs.ROOT}/tests/support/local_agent.sh "$@"\n')
    (folder / "agent").chmod(0o755)
    return ["--agent", folder / "agent"]


@pytest.mark.parametrize("fan_out", [32, 1])
@pytest.mark.parametrize("script, said", [
    ("echo Welcome to $1", "Welcome to b\n"), ("printf x", "x"), (r"printf '\033]0;title\007\r\n'", "title"),
    ("seq 30000", "\n29999\n"),
])
def test_the_job_starts_and_the_text_goes_to_standard_error(tmp_path, fan_out, script, said):
    job = jobs.mpiexec(*agent(tmp_path, script), "--node-timeout", 30, "--fan-out", fan_out, "-H", "a,b", *WHERE)
    assert job.status == 0 and sorted(job.stdout.split()) == ["a", "b"] and said in job.stderr, job


def test_a_shell_that_only_prints_is_quoted(tmp_path):
    job = jobs.mpiexec(*agent(tmp_path, "echo This account is not available.; exit 1"), "-H", "a", *WHERE)
    assert job.status == 1 and job.stderr.startswith("This account is not available.\n"), job


def test_a_lost_host_with_such_a_shell_comes_back(tmp_path):
    with jobs.Job([jobs.MPIEXEC, *agent(tmp_path, "echo Welcome"), "-H", "localhost,a,b", "--on-failure", "continue",
                   "--retry-hosts", "0.2", "--inject", "node=2@0s", "sleep", 600]) as job:
        jobs.wait_until(lambda: job.status is not None or "node b is back" in job.stderr, lambda: repr(job), 60)
        assert job.status is None, job
