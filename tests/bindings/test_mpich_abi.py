"""MPICH's ABI, and how mpiexec puts our libraries in place of another MPI's."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import jobs

PROGRAMS = Path(__file__).with_name("as_mpich.txt").read_text().split()
OWN = jobs.program("as-mpich/bindings/mpich")
LIB = jobs.BUILD / "lib"
ASKER = """#include <stdio.h>
int MPI_Get_library_version(char *, int *);
int ask(void) { static char text[8192]; int length; MPI_Get_library_version(text, &length); return puts(text) < 0; }
"""
RIVAL = '#include <stdio.h>\nint MPI_Get_library_version(char *text, int *n) { *n = sprintf(text, "Rival"); return 0; }'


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


def test_no_call_falls_through_to_the_standard_abi():
    functions = {name for name in exports(LIB / "libmpi_abi.so.1") if not name.endswith("_IGNORE")}
    assert functions - exports(LIB / "mpich" / "libmpi.so.12") == set()


def test_the_manual_lists_the_unsupported_calls():
    listed = (jobs.ROOT / "libmpi" / "bindings" / "mpich" / "unsupported.txt").read_text()
    names = {name.removesuffix("_c") for name in re.findall(r"\bMPIX_\w+", listed)}
    assert names and names <= exports(LIB / "mpich" / "libmpi.so.12")
    assert {f"{name.lower()}_" for name in names} <= exports(LIB / "mpich" / "libmpifort.so.12")
    assert names - set(re.findall(r"\w+", (jobs.ROOT / "docs" / "other-abis.md").read_text())) == set()


def build_against_rival(folder, library, indirectly=False):
    """A program that prints its MPI's name, and finds another MPI through DT_RPATH, as conda's do."""
    def build(text, output, *flags):
        output_of("cc", "-xc", "-", "-xnone", "-o", folder / output, f"-Wl,--disable-new-dtags,-rpath,{folder}", *flags,
                  input=text)

    # Our libraries can be preloaded only after the sanitizer that they were built with.
    sanitizer = re.findall(r"-fsanitize=\S+", output_of(jobs.BUILD / "bin" / "mpicc", "-show"))
    main = "int ask(void);\nint main(void) { return ask(); }"
    build(RIVAL, library, "-shared", "-fPIC", f"-Wl,-soname,{library}")
    if indirectly:
        build(ASKER, "libasker.so", "-shared", "-fPIC", folder / library)
    build(ASKER * (not indirectly) + main, "ask", *sanitizer, folder / ("libasker.so" if indirectly else library))
    assert output_of(folder / "ask") == "Rival\n"
    return folder / "ask"


@pytest.mark.parametrize("library, indirectly", [
    ("libmpi.so.12", False), ("libmpich.so.12", True), ("libmpichfort.so.12", False), ("libmpi_abi.so.1", False)])
def test_a_program_that_links_another_mpi_gets_ours(library, indirectly, tmp_path):
    build_against_rival(tmp_path, library, indirectly)
    job = jobs.mpiexec("-n", 1, "-wdir", tmp_path, "./ask", ":", "-n", 1, "-env", "PATH", tmp_path, "ask")
    assert job.status == 0 and job.stdout.count("Holdfast") == 2, job


def test_the_option_reaches_through_a_script_and_can_turn_the_choice_off(tmp_path):
    program = build_against_rival(tmp_path, "libmpi.so.12")
    (tmp_path / "script").write_text('#!/bin/sh\necho "$LD_PRELOAD"\n')
    (tmp_path / "script").chmod(0o755)
    # A shell can load instrumented libraries only after the sanitizer's own.
    users = (re.findall(r"libasan\S+", output_of("ldd", LIB / "libmpi_abi.so.1")) + ["libm.so.6"])[0]
    options = "-n", 1, "-x", f"LD_PRELOAD={users}", "-x", "ASAN_OPTIONS=detect_leaks=0"
    assert jobs.mpiexec(*options, "--abi", "none", program).stdout == "Rival\n"
    assert jobs.mpiexec(*options, "env", program).stdout == "Rival\n"
    assert jobs.mpiexec(*options, "--abi", "mpich", "env", program).stdout.startswith("Holdfast")
    job = jobs.mpiexec(*options, "--abi", "standard", tmp_path / "script")
    assert job.stdout == f"{users}:{LIB.resolve()}/libmpi_abi.so.1\n", job
    job = jobs.mpiexec("-n", 1, "--abi", "openmpi", program)
    assert job.status == 2 and "mpich|standard" in job.stderr, job


def test_libraries_are_preloaded_from_a_folder_with_a_space(tmp_path):
    program = build_against_rival(tmp_path, "libmpi.so.12")
    for folder in ("bin", "lib"):
        shutil.copytree(jobs.BUILD / folder, tmp_path / "else where" / folder, symlinks=True)
    job = jobs.run(tmp_path / "else where" / "bin" / "mpiexec", program)
    assert job.stdout.startswith("Holdfast") and not job.stderr, job
