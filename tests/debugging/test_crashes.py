"""A crash prints its stack."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from support import jobs, sources

CRASHER = jobs.program("debugging/crasher")
STACK = [f"{name} at {sources.place('debugging/crasher', name)}" for name in ("store", "solve", "main")]
# A sanitizer has handlers of its own, which Holdfast would leave alone.
ENV = {"ASAN_OPTIONS": "handle_segv=0:detect_leaks=0:use_sigaltstack=0"}


def frames(text):
    return re.findall(r"(?m)^mpiexec:     (.*)$", text)


def test_equal_stacks_are_shown_once():
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, "--on-failure", "continue", CRASHER, "store", "013", env=ENV)
    assert frames(job.stderr) == STACK and job.stdout == "finished\n", job
    assert len(re.findall(r"rank [013] on node[01] got SIGSEGV at address 0x10, in:", job.stderr)) == 1, job
    assert job.stderr.count("was killed by signal 11") == 3, job


def test_the_status_is_still_the_signals():
    job = jobs.mpiexec("-n", 2, CRASHER, "abort", "1", env=ENV)
    assert job.status == 128 + signal.SIGABRT and "got SIGABRT, in:" in job.stderr, job
    assert frames(job.stderr)[-1] == f"main at {sources.place('debugging/crasher', 'abort')}", job


def test_a_stack_that_has_overflowed_is_shown():
    job = jobs.mpiexec("-n", 1, CRASHER, "overflow", "0", env=ENV)
    assert re.fullmatch(r"recurse at crasher.c:\d+ \(6\d times\)", frames(job.stderr)[-1]), job


def test_the_programs_own_handler_is_left_alone():
    job = jobs.mpiexec("-n", 1, CRASHER, "handled", "0", env=ENV)
    assert job.stdout == "own handler\n" and not frames(job.stderr), job


@pytest.mark.parametrize("launcher, how", [([], "store"), ([jobs.MPIEXEC, "-n", 1], "late")])
def test_a_process_that_mpiexec_does_not_hear_prints_its_own(launcher, how):
    job = jobs.run(*launcher, CRASHER, how, "0", env=ENV)
    assert "rank 0 got SIGSEGV at address 0x10, in:\n" + "\n".join(STACK) in job.stderr, job


def test_a_detached_job_has_it_in_its_log(tmp_path):
    job = jobs.mpiexec("-n", 2, "--detach", "--output", "log", CRASHER, "store", "1", env=ENV, cwd=tmp_path)
    assert job.status == 0, job
    jobs.wait_until(lambda: (tmp_path / "log").exists() and "was killed" in (tmp_path / "log").read_text(), "the log")
    assert all(frame in (tmp_path / "log").read_text() for frame in STACK)


def test_a_program_that_has_been_rebuilt_gets_no_wrong_lines():
    location = f"1200:{'ab' * 20}:{CRASHER}"
    assert jobs.run(jobs.BUILD / "bin" / "holdfast-symbols", location, "", "x:\n").stdout.splitlines() == [
        "?? in crasher+0x1200", "?? in ??+0x0", "?? in ??+0x0"]


@pytest.mark.skipif(jobs.is_sanitized() or Path("/proc/sys/kernel/core_pattern").read_text() != "core\n"
                    or not shutil.which("gdb"), reason="no core file can be had and read")
def test_the_core_file_shows_the_crash(tmp_path):
    jobs.mpiexec("-n", 1, "sh", "-c", 'ulimit -c unlimited; exec "$0" store 0', CRASHER, cwd=tmp_path)
    shown = jobs.run("gdb", "-batch", "-ex", "bt", CRASHER, next(tmp_path.glob("core*"))).stdout
    assert re.search(r"(?m)^#0 .*store \(\)", shown) and "on_crash" not in shown, shown
