"""MPICH's ABI."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import jobs

PROGRAMS = Path(__file__).with_name("as_mpich.txt").read_text().split()
OWN = jobs.program("as-mpich/bindings/mpich")
LIB = jobs.BUILD / "lib"


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=jobs.TIME_LIMIT_S,
                          **options).stdout


def exports(library):
    return {line.split()[-1] for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines()}


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_c_test_passes_when_built_for_mpich(program):
    line = re.search(r"^// RUN: (.*)$", (jobs.ROOT / "tests" / f"{program}.c").read_text(), re.MULTILINE)[1]
    options, _, arguments = line.partition("=>")[0].partition(" -- ")
    job = jobs.mpiexec(*shlex.split(options), jobs.program(f"as-mpich/{program}"), *shlex.split(arguments))
    assert job.status == 0 and "finished" in job.stdout, job
    assert "was killed by signal 11" not in job.stderr and "was killed by signal 6" not in job.stderr, job


def test_what_only_this_abi_has():
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, "--node-timeout", 30, OWN)
    assert job.status == 0 and job.stdout == "finished\n" * 2, job


def test_an_unsupported_call_is_fatal_by_default():
    job = jobs.mpiexec("-n", 1, OWN, "fatal")
    assert job.status and not job.stdout and "MPIX_Isend_enqueue is an extension" in job.stderr, job


def test_no_call_falls_through_to_the_standard_abi():
    functions = {name for name in exports(LIB / "libmpi_abi.so.1") if not name.endswith(("_IGNORE", "_For_bindings"))}
    assert functions - exports(LIB / "mpich" / "libmpi.so.12") == set()


def test_the_manual_lists_the_unsupported_calls():
    listed = (jobs.ROOT / "libmpi" / "bindings" / "mpich" / "unsupported.txt").read_text()
    names = {name.removesuffix("_c") for name in re.findall(r"\bMPIX_\w+", listed)}
    assert names and names <= exports(LIB / "mpich" / "libmpi.so.12")
    assert {f"{name.lower()}_" for name in names} <= exports(LIB / "mpich" / "libmpifort.so.12")
    assert names - set(re.findall(r"\w+", (jobs.ROOT / "docs" / "other-abis.md").read_text())) == set()
