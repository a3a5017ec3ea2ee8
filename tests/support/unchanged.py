"""Runs tests/snapshots/unchanged.c, and compares a disturbed run with an undisturbed one."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from support import holdfast, jobs

PROGRAM = jobs.program("snapshots/unchanged")
SUSPENDED = 75
TWO_NODES = ("-n", 4, "--virtual-nodes", 2)
ROOM_FOR_SPAWNS = (*TWO_NODES, "--oversubscribe")
# The numbers are so wide that 300 steps read beyond what the daemons keep.
INPUT = "".join(f"{number * 7919:>30000}\n" for number in range(300))

needs_snapshots = pytest.mark.skipif(jobs.is_sanitized(), reason="AddressSanitizer maps too much to be saved")


def files_in(folder):
    return {str(path.relative_to(folder)): path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


class Scene:
    """`layout` has the options that both runs share. The undisturbed run does not pause between its steps."""

    def __init__(self, folder, steps, pause_us, *features, layout=TWO_NODES, wrapper=(), program=PROGRAM):
        self.work, self.plain, self.saved, self.input = (folder / name for name in ("work", "plain", "saved", "input"))
        self.layout, self.command = layout, [*wrapper, program, steps, pause_us, *features]
        self.work.mkdir()
        self.plain.mkdir()
        self.input.write_text(INPUT if "input" in features else "")
        with self.input.open() as text:
            plain = jobs.mpiexec(*layout, *wrapper, program, steps, 0, *features, cwd=self.plain, stdin=text)
        assert plain.status == 0, plain
        self.expected, self.expected_of_workers = plain.stdout, plain.stderr.splitlines()

    @contextlib.contextmanager
    def run(self, *words, **options):
        with self.input.open() as text, jobs.Job([jobs.MPIEXEC, *words], cwd=self.work, stdin=text, **options) as job:
            yield job
            job.wait().wait_until_gone()

    def start(self, *options):
        return self.run(*self.layout, *options, *self.command)

    def resume(self, *options):
        return self.run(*options, "--resume", self.saved)

    def check(self, *runs):
        assert runs[-1].status == 0, runs[-1]
        assert "".join(run.stdout for run in runs) == self.expected, runs
        worked = [line for run in runs for line in run.stderr.splitlines() if line.startswith("worked")]
        assert worked == self.expected_of_workers, runs
        assert files_in(self.work) == files_in(self.plain), runs

    def check_log(self, log):
        """For a detached job that has ended."""
        jobs.wait_until(lambda: "exit status" in log.read_text(), "the log's last line")
        assert [line for line in log.read_text().splitlines() if not line.startswith("holdfast: ")] == \
            self.expected.splitlines()
        assert files_in(self.work) == files_in(self.plain)


def processes_of(job, program):
    found = []
    for pid in job.processes():
        with contextlib.suppress(OSError):
            found += [pid] * (Path(Path(f"/proc/{pid}/cmdline").read_text().split("\0")[0]).name == program)
    return sorted(found)


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def client_of(job, program="unchanged"):
    """The holdfast command, on the daemon of the job's first rank."""
    def find_socket():
        for pid in processes_of(job, program):
            with contextlib.suppress(OSError):
                for setting in Path(f"/proc/{pid}/environ").read_text().split("\0"):
                    if setting.startswith("HOLDFAST_PROCESS="):
                        return setting.split(":", 2)[2]
        return None

    return holdfast.Client(socket=jobs.wait_until(find_socket, lambda: f"a rank of {job}"))
