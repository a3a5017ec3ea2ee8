"""Runs the holdfast command for tests.

Without a socket it finds every private daemon of its user in its network namespace. So tests of private clusters run
their jobs and the command on a test host, where there are no others.
"""

import contextlib
import json
import os
import subprocess

from support import jobs

HOLDFAST = str(jobs.BUILD / "bin" / "holdfast")
HUNG = jobs.program("admin/hung")
SYSTEM_SOCKET = "/run/holdfast/socket"


class Client:
    """`prefix` starts each command line, and `options` go to subprocess."""

    def __init__(self, prefix=(), socket=None, program=HOLDFAST, **options):
        self.prefix, self.program, self.options = list(prefix), program, options
        self.env = {"HOLDFAST_SOCKET": str(socket or "")}

    def run(self, *words):
        command = [*self.prefix, self.program, *(word if isinstance(word, bytes) else str(word) for word in words)]
        done = subprocess.run(command, env={**os.environ, **self.env}, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, timeout=jobs.TIME_LIMIT_S, **self.options)
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done
        return done

    def text(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, done
        return done.stdout

    def json(self, *words):
        return json.loads(self.text(*words, "--json"))

    def table(self, *words):
        return [line.split() for line in self.text(*words).splitlines()]

    def refusal(self, *words, status=1):
        done = self.run(*words)
        assert done.returncode == status and not done.stdout and done.stderr.startswith("holdfast: "), done
        return done.stderr

    def until(self, condition, *words):
        """Repeats a command until its JSON meets the condition, and returns that."""
        answers = []

        def is_met():
            answers[:] = [self.json(*words)]
            return condition(answers[0])

        try:
            jobs.wait_until(is_met, f"holdfast {words} to say what was expected", 30)
        except AssertionError as problem:
            raise AssertionError(f"{problem}; it last said {answers}") from None
        return answers[0]

    def start(self, *words, **options):
        return jobs.Job([*self.prefix, self.program, *words], env=self.env, **self.options, **options)

    @contextlib.contextmanager
    def job(self, *words, ready=4):
        """Runs mpiexec until that many ranks have printed "ready". The job gets an `id`."""
        known = {job["id"] for job in self.json("jobs")}
        with jobs.Job([*self.prefix, jobs.MPIEXEC, *words], env=self.env, **self.options) as job:
            job.wait_for_output("ready", ready)
            listed = self.until(lambda listed: {each["id"] for each in listed} - known, "jobs")
            (job.id,) = {each["id"] for each in listed} - known
            yield job
            assert "Sanitizer" not in job.stderr and "runtime error" not in job.stderr, job
