"""Runs jobs for tests: with a time limit, and checking that nothing is left behind."""

import os
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
MPIEXEC = str(BUILD / "bin" / "mpiexec")
TIME_LIMIT_S = 120
MARKER = "HOLDFAST_TEST_RUN"


def program(source):
    """The built form of a C file, named from the tests folder without its ending."""
    return str(BUILD / "tests" / source)


def is_sanitized():
    return b"__asan_init" in (BUILD / "bin/holdfastd").read_bytes()


def wait_until(condition, what, limit_s=TIME_LIMIT_S):
    """`what` may be a function, to describe things as they are when the time is up."""
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {limit_s} s for {what() if callable(what) else what}"
        time.sleep(0.005)
    return result


class Job:
    """A running command. Its descendants carry a marker in their environment, by which they are found."""

    def __init__(self, command, env=None, stdin=subprocess.DEVNULL, **options):
        self.marker = uuid.uuid4().hex
        self.files = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        environment = {**os.environ, **(env or {}), MARKER: self.marker}
        options = {"stdout": self.files[0], "stderr": self.files[1], **options}
        self.process = subprocess.Popen([str(word) for word in command], env=environment, stdin=stdin, **options)

    def _text(self, index):
        descriptor = self.files[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._text(0)

    @property
    def stderr(self):
        return self._text(1)

    @property
    def status(self):
        return self.process.poll()

    def __repr__(self):
        return f"{self.process.args} -> {self.status}\n{self.stdout[-3000:]}\n{self.stderr[-6000:]}"

    def processes(self):
        """The live processes that descend from the command."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if f"{MARKER}={self.marker}".encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
            except OSError:
                continue
        return found

    def wait_for_output(self, text, count=1):
        wait_until(lambda: self.status is not None or self.stdout.count(text) >= count,
                   lambda: f"{count} of '{text}': {self}")
        assert self.stdout.count(text) >= count, self

    def wait(self, limit_s=TIME_LIMIT_S):
        try:
            self.process.wait(limit_s)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {limit_s} s: {self}") from None
        return self

    def wait_until_gone(self, limit_s=30):
        wait_until(lambda: not self.processes(), f"the job's processes to end: {self}", limit_s)

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        for pid in self.processes():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
        # A process in the middle of an exec, such as a daemon's upgrade, shows no environment.
        self.process.kill()
        self.process.wait()


def run(*command, limit_s=TIME_LIMIT_S, **options):
    with Job(command, **options) as job:
        job.wait(limit_s).wait_until_gone()
    assert "Sanitizer" not in job.stderr and "runtime error" not in job.stderr, job
    return job


def why_no_mounts():
    with tempfile.TemporaryDirectory() as folder:
        job = run(*with_small_disk(folder, "1m"), "true")
    return f"cannot mount a small file system: {job.stderr.strip()}" if job.status else None


def with_small_disk(folder, size):
    """Starts a command line. Only that command and its descendants see the disk."""
    return ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec",
            f'mount -t tmpfs -o size={size} none "$0"; exec "$@"', folder]


def mpiexec(*arguments, **options):
    return run(MPIEXEC, *arguments, **options)
