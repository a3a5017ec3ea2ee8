"""A restarted job reads its standard input from the start, and never a shorter one."""

import os
import subprocess

import pytest

from support import holdfast, jobs, standing, worker
from support.worker import RESTART

# The daemons keep the first 8 MiB.
FEW, MANY = 100, 1500000


@pytest.fixture
def numbers(tmp_path):
    def write(count):
        (tmp_path / "numbers").write_text("".join(f"{number}\n" for number in range(count)))
        return (tmp_path / "numbers").open()
    return write


def total(count):
    return f"read {count} numbers with the sum {count * (count - 1) // 2}\n"


@pytest.mark.parametrize("count", [0, FEW, MANY])
@pytest.mark.parametrize("source", ["file", "pipe"])
@pytest.mark.parametrize("read_first", ["0:read", "1st:0:read=50"])
def test_input_is_replayed(read_first, source, count, numbers):
    steps = f"init 1st:{read_first.removeprefix('1st:')} 1st:0:raise=9 0:read barrier finalize"
    with numbers(count) as file, subprocess.Popen(["cat"], stdin=file if source == "pipe" else subprocess.DEVNULL,
                                                  stdout=subprocess.PIPE) as cat:
        job = worker.run(f"-n 2 --virtual-nodes 2 {RESTART}", steps, stdin=file if source == "file" else cat.stdout)
    assert job.status == 0 and job.stdout.endswith(total(count)) and "restart 1" in job.stderr, job


def test_input_that_is_still_coming_goes_on_after_a_restart():
    with worker.start(f"-n 1 {RESTART}", "init 1st:read=2 1st:raise=9 say=again read finalize",
                      stdin=subprocess.PIPE) as job:
        os.write(job.process.stdin.fileno(), b"0\n1\n")
        job.wait_for_output("again")
        os.write(job.process.stdin.fileno(), b"2\n3\n")
        job.process.stdin.close()
        assert job.wait().status == 0 and job.stdout.endswith(total(4)), job


def test_a_long_file_that_has_changed_is_not_replayed(numbers, tmp_path):
    with numbers(MANY) as file, worker.start(f"-n 1 {RESTART}", "init read 1st:await=go 1st:raise=9 finalize",
                                             stdin=file, cwd=tmp_path) as job:
        job.wait_for_output("read")
        os.truncate(file.name, 9 << 20)
        (tmp_path / "go").touch()
        assert job.wait().status == 1 and "the file has changed" in job.stderr and job.stdout == total(MANY), job


def log_after_losing_the_launcher(network, folder, steps, stdin):
    command = network.mpiexec(jobs.MPIEXEC, *RESTART.split(), "--retry-hosts", "never", worker.PROGRAM, *steps.split())
    with jobs.Job(command, cwd=folder, stdin=stdin) as job:
        job.wait_for_output("ready", 4)
        network.kill(0)
        return jobs.wait_until(lambda: [text for log in folder.glob("*.log")
                                        if "exit status" in (text := log.read_text())], "a log", 60)[0]


@pytest.mark.parametrize("count", [FEW, MANY])
def test_input_when_the_launchers_node_is_lost(count, network, numbers, tmp_path):
    with numbers(count) as file:
        log = log_after_losing_the_launcher(network, tmp_path, "init 0:read agree say=ready 1st:await=never finalize",
                                            file)
    if count == FEW:
        assert total(count) in log and "exit status 0" in log
    else:
        assert "standard input was lost" in log and "exit status 1" in log


def test_an_open_input_that_is_not_read_on_does_not_matter_then(network, tmp_path):
    reading, writing = os.pipe()
    os.write(writing, b"0\n1\n")
    log = log_after_losing_the_launcher(network, tmp_path,
                                        "init 0:read=2 agree say=ready 1st:await=never sleep=500 finalize", reading)
    os.close(reading)
    os.close(writing)
    assert total(2) in log and "exit status 0" in log


@pytest.mark.parametrize("writer, status", [("seq 0 99 | sort -n", 0), ("seq 1000000", 1)])
def test_a_detached_job_gets_a_pipe_whole_or_fails(writer, status, tmp_path):
    with standing.Cluster(1) as cluster, subprocess.Popen(writer, shell=True, stdout=subprocess.PIPE) as source:
        if not status:
            source.wait()
        with worker.start("-n 1 --detach", "init read finalize", stdin=source.stdout, cwd=tmp_path,
                          env=cluster[0].env) as job:
            name = job.wait().stdout.strip()
            assert jobs.run(holdfast.HOLDFAST, "wait", name, env=cluster[0].env).status == status
        assert jobs.run(holdfast.HOLDFAST, "logs", name, env=cluster[0].env).stdout == total(FEW) * (not status)


def test_a_detached_job_takes_its_input_along(numbers, tmp_path):
    with standing.Cluster(1) as cluster, numbers(FEW) as file:
        with worker.start(f"-n 1 --detach {RESTART}", "init read 1st:raise=9 finalize", stdin=file, cwd=tmp_path,
                          env=cluster[0].env) as job:
            name = job.wait().stdout.strip()
            assert jobs.run(holdfast.HOLDFAST, "wait", name, env=cluster[0].env).status == 0
        assert jobs.run(holdfast.HOLDFAST, "logs", name, env=cluster[0].env).stdout == total(FEW) * 2
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
