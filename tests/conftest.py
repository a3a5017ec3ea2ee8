"""Collects the C tests, and ends the run with a line of totals.

A program under mpi/, faults/ or gpu/ says how it is run in lines of the form
    // RUN: [NAME=VALUE]... MPIEXEC-OPTIONS [-- ARGUMENTS]
and passes if the job exits 0 and prints "finished". Under the continue policy a line may end in "=> N": exactly N
ranks must finish. Each program under unit/ is one test.
"""

import re
import shlex

import pytest

from support import gpu, hosts, jobs


# These measure sizes, or test scripts. A sanitizer would multiply their time, and other tests run the same code.
NOT_SANITIZED = ("test_daemons_do_not_grow_with_", "scale/idle.c::-n 512", "scale/rings.c::-n 256",
                 "scale/windows.c::-n 256", "test_the_busiest_daemons_traffic_", "test_seeds[1001]", "test_seeds[2001]",
                 "packaging/test_install.py", "test_a_row_of_each_kind_")


def pytest_collection_modifyitems(items):
    if jobs.is_sanitized():
        items[:] = [item for item in items if not any(name in item.nodeid for name in NOT_SANITIZED)]


@pytest.fixture
def network():
    """Four test hosts."""
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    with hosts.Network(4) as made:
        yield made


class ProgramRun(pytest.Item):
    def __init__(self, *, line, **arguments):
        super().__init__(**arguments)
        self.line = line

    def runtest(self):
        program = jobs.program(self.path.relative_to(jobs.ROOT / "tests").with_suffix(""))
        if self.line is None:
            job = jobs.run(program)
            assert job.status == 0, job
            return
        line, _, survivors = self.line.partition("=>")
        options, _, arguments = line.partition(" -- ")
        words, env = shlex.split(options), dict(gpu.ENVIRONMENT if self.path.parent.name == "gpu" else {})
        while re.fullmatch(r"[A-Z_]+=.*", words[0]):
            env.update([words.pop(0).split("=", 1)])
        job = jobs.mpiexec(*words, program, *shlex.split(arguments), env=env)
        finished = job.stdout.splitlines().count("finished")
        assert job.status == 0 and finished, job
        assert not survivors or finished == int(survivors), job
        assert "was killed by signal 11" not in job.stderr and "was killed by signal 6" not in job.stderr, job

    def repr_failure(self, excinfo, style=None):
        return str(excinfo.value) if excinfo.errisinstance(AssertionError) else super().repr_failure(excinfo)

    def reportinfo(self):
        return self.path, 0, f"{self.path.name} {self.name}"


class Program(pytest.File):
    def collect(self):
        if "unit" in self.path.parts:
            yield ProgramRun.from_parent(self, name="unit", line=None)
        for line in re.findall(r"^// RUN: (.*)$", self.path.read_text(), re.MULTILINE):
            yield ProgramRun.from_parent(self, name=line.strip(), line=line)


def pytest_collect_file(parent, file_path):
    return Program.from_parent(parent, path=file_path) if file_path.suffix == ".c" else None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        count = {kind: len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")}
        skipped = f", {count['skipped']} skipped" if count["skipped"] else ""
        print(f"{count['passed']} passed, {count['failed'] + count['error']} failed{skipped}")
