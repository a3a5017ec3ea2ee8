"""The ABIs of MPICH and Open MPI."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support import jobs

PROGRAMS = Path(__file__).with_name("foreign_tests.txt").read_text().split()
LIBRARIES = {"mpich": ("libmpi.so.12", "libmpifort.so.12"), "openmpi": ("libmpi.so.40", "libmpi_mpifh.so.40")}
each_abi = pytest.mark.parametrize("abi", LIBRARIES)
LIB = jobs.BUILD / "lib"


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=jobs.TIME_LIMIT_S,
                          **options).stdout


def exports(library):
    return {line.split()[-1] for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines()}


@each_abi
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_c_test_passes_when_built_for_it(abi, program):
    line = re.search(r"^// RUN: (.*)$", (jobs.ROOT / "tests" / f"{program}.c").read_text(), re.MULTILINE)[1]
    options, _, arguments = line.partition("=>")[0].partition(" -- ")
    job = jobs.mpiexec(*shlex.split(options), jobs.program(f"as-{abi}/{program}"), *shlex.split(arguments))
    assert job.status == 0 and "finished" in job.stdout, job
    assert "was killed by signal 11" not in job.stderr and "was killed by signal 6" not in job.stderr, job


@each_abi
def test_what_only_this_abi_has(abi):
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, "--node-timeout", 30, jobs.program(f"as-{abi}/bindings/{abi}"))
    assert job.status == 0 and job.stdout == "finished\n" * 2, job


def test_an_unsupported_call_is_fatal_by_default():
    job = jobs.mpiexec("-n", 1, jobs.program("as-mpich/bindings/mpich"), "fatal")
    assert job.status and not job.stdout and "MPIX_Isend_enqueue is an extension" in job.stderr, job


@each_abi
def test_no_call_falls_through_to_the_standard_abi(abi):
    functions = {name for name in exports(LIB / "libmpi_abi.so.1") if not name.endswith(("_IGNORE", "_For_bindings"))}
    assert functions - exports(LIB / abi / LIBRARIES[abi][0]) == set()


@each_abi
def test_the_manual_lists_the_unsupported_calls(abi):
    listed = (jobs.ROOT / "libmpi" / "bindings" / abi / "unsupported.txt").read_text()
    names = {name.removesuffix("_c") for name in re.findall(r"(\w+)/\d", listed)}
    assert names and names <= exports(LIB / abi / LIBRARIES[abi][0])
    assert {f"{name.lower()}_" for name in names} <= exports(LIB / abi / LIBRARIES[abi][1])
    assert names - set(re.findall(r"\w+", (jobs.ROOT / "docs" / "other-abis.md").read_text())) == set()
