"""Prebuilt programs give the same results on Holdfast as on MPICH. `make applications` runs this."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from support import hosts, jobs

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ["APPLICATION_DIR"])
CONDA = INSTALLED / "python"
DEBIAN = INSTALLED / "debian" / "usr"
MACHINE = sysconfig.get_config_var("MULTIARCH")
DEBIAN_LIB = DEBIAN / "lib" / MACHINE
DEBIAN_PATH = {"LD_LIBRARY_PATH": ":".join(str(DEBIAN_LIB / each) for each in ("", "blas", "lapack"))}
SCALAPACK = DEBIAN_LIB / "scalapack" / "mpich-tests"
TIME_LIMIT_S = 600


def launcher(network, library, slots):
    if library == "holdfast":
        return network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", slots, "--node-timeout", 30)
    # Between test hosts MPICH hangs at times, in wildcard receives and in MPI_Finalize, so it gives its results on one.
    return network.command(0, CONDA / "bin" / "mpiexec")


def traced(folder, env=None):
    """Options that have each rank's dynamic loader say what it loads."""
    settings = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": folder / "loader", "OMP_NUM_THREADS": 1, **(env or {})}
    return [word for setting in settings.items() for word in ("-genv", *setting)]


def check_library(folder, library, ranks):
    loaded = [re.findall(r"calling init: (.*/libmpi[^/]*)$", path.read_text(), re.MULTILINE)
              for path in folder.glob("loader.*")]
    assert sum(map(bool, loaded)) >= ranks
    home = jobs.BUILD if library == "holdfast" else INSTALLED
    for path in {Path(each).resolve() for paths in loaded for each in paths}:
        assert path.is_relative_to(home.resolve() / ("lib" if library == "holdfast" else "")), path


def run(network, library, folder, command, ranks=2, options=(), env=None, files=()):
    folder = folder / library
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    slots = ",".join(f"{name}:{ranks // 2}" for name in network.names[:2])
    words = [*launcher(network, library, slots), "-n", ranks, *traced(folder, env), *options * (library == "holdfast")]
    job = jobs.run(*words, *command, cwd=folder, limit_s=TIME_LIMIT_S)
    assert job.status == 0, job
    check_library(folder, library, ranks)
    return job


def same_result(network, folder, command, result=lambda job: job.stdout, **options):
    ours, theirs = (result(run(network, library, folder, command, **options)) for library in ("holdfast", "mpich"))
    assert ours and ours == theirs
    return ours


def build(*command, env=None):
    job = jobs.run(*command, env=env)
    assert job.status == 0, job


@pytest.mark.parametrize("package, expected", [("mpi4py", "DARRAY"), ("h5py", "packed"), ("petsc4py", "mumps")])
def test_python(package, expected, network, tmp_path):
    command = [CONDA / "bin" / "python", HERE / f"with_{package}.py"]
    assert expected in same_result(network, tmp_path, command, options=("--abi", "mpich"))


def test_netpipe(network, tmp_path):
    checks = same_result(network, tmp_path, [DEBIAN / "bin" / "NPmpich2", "-i", "-n", 3, "-u", 2**21], env=DEBIAN_PATH,
                         result=lambda job: re.findall(r"(\d+) bytes.*Integrity check (\w+)", job.stderr))
    assert len(checks) > 30 and {outcome for _, outcome in checks} == {"passed"}


def test_scalapack(network, tmp_path):
    def without_times(job):
        return re.findall(r"^WALL((?: +\d+){7}) .* (\w+)$", job.stdout, re.MULTILINE)

    rows = same_result(network, tmp_path, [SCALAPACK / "xdlu"], without_times, env=DEBIAN_PATH, files=[HERE / "LU.dat"])
    assert [outcome for _, outcome in rows] == ["PASSED"] * 8


@pytest.mark.parametrize("program, data", [("xdlu", "LU.dat"), ("xzqr", "QR.dat"), ("xsllt", "LLT.dat")])
def test_scalapack_with_its_own_cases(program, data, network, tmp_path):
    """These need four ranks, on which MPICH is very slow unless there are as many cores."""
    cases = (DEBIAN / "share" / "scalapack" / data).read_text()
    # The condition estimator hangs under any MPI; see docs/other-abis.md.
    (tmp_path / data).write_text(re.sub(r"(?m)^T(?=\s.*Cond\. Est\.)", "F", cases) if program == "xsllt" else cases)
    job = run(network, "holdfast", tmp_path, [SCALAPACK / program], 4, env=DEBIAN_PATH, files=[tmp_path / data])
    assert re.search(r" [1-9]\d* tests completed and passed.*\n +0 tests completed and failed", job.stdout), job


def test_mpicc_abi(network, tmp_path):
    build(CONDA / "bin" / "mpicc_abi", HERE / "portable.c", f"-Wl,--disable-new-dtags,-rpath,{CONDA / 'lib'}", "-o",
          tmp_path / "portable", env={"MPICH_CC": "cc"})
    assert same_result(network, tmp_path, [tmp_path / "portable"]) == "ABI 1: 11 from rank 1 with tag 3, sum 21\n"


def test_our_constants_are_mpichs(tmp_path):
    ours = jobs.BUILD / "gen" / "mpich" / "include"
    names = set(re.findall(r"(?:#define |    )(MPIX?_\w+) (?:=|\(|\d)", (ours / "mpi.h").read_text())) - {"MPIX_FT"}
    lines = "".join(f'printf("{name} %ld\\n", (long)({name}));\n' for name in sorted(names))
    (tmp_path / "values.c").write_text(f"#include <mpi.h>\n#include <stdio.h>\nint main(void) {{ {lines} }}")
    values = []
    for include in ours, CONDA / "include":
        build("cc", "-I", include, tmp_path / "values.c", "-o", tmp_path / "values")
        values.append(jobs.run(tmp_path / "values").stdout.splitlines())
    assert len(names) > 300 and values[0] == values[1]


@pytest.mark.parametrize("source", ["mpich.c", "include_file.f", "f08.f90", "sections.f90"])
def test_built_with_mpichs_headers(source, network, tmp_path):
    folder, include = jobs.ROOT / "tests" / "bindings", DEBIAN / "include" / MACHINE / "mpich"
    if source == "mpich.c":
        command = [CONDA / "bin" / "mpicc", f"-I{jobs.ROOT}", folder / source]
    else:
        # Debian's modules suit Debian's compiler. They lack reductions with large counts, and automatic buffers.
        text = (folder / source).read_text().replace("MPI_Op_create_c", "MPI_Op_create")
        text = re.sub(r"(?m)^.*(MPI_BUFFER_AUTOMATIC|call automatic_buffer).*$", "", text)
        (tmp_path / source).write_text(text.replace("integer(MPI_COUNT_KIND) :: len", "integer :: len"))
        command = ["gfortran", "-fallow-argument-mismatch", "-ffree-line-length-none", f"-J{tmp_path}", f"-I{folder}",
                   f"-I{include}", tmp_path / source, f"-L{DEBIAN_LIB}", "-Wl,--allow-shlib-undefined", "-lmpichfort",
                   "-lmpich"]
    build(*command, "-o", tmp_path / "program", env={"MPICH_CC": "cc"})
    assert run(network, "holdfast", tmp_path, [tmp_path / "program"]).stdout == "finished\n" * 2


def thermodynamics(job):
    """By step. A stage that is repeated after the restart replaces what it printed before."""
    return dict(re.findall(r"^ *(\d+)((?: +-?[\d.]+){4}) *$", job.stdout, re.MULTILINE))


@pytest.mark.parametrize("script", ['exec "$0" -in "$1"', '"$0" | tee -a "log.$HOLDFAST_RANK"'], ids=["named", "piped"])
def test_lammps_loses_a_node(script, network, tmp_path):
    def start(name):
        (tmp_path / name).mkdir()
        command = [*launcher(network, "holdfast", "host0:2,host1:2,host2:2"), "-n", 4, "--on-failure", "restart",
                   *traced(tmp_path / name), "sh", "-c", script, INSTALLED / "lammps" / "bin" / "lmp", HERE / "melt.in"]
        with (HERE / "melt.in").open() as melt:
            return jobs.Job(command, cwd=tmp_path / name, stdin=melt)

    with start("calm") as calm:
        assert calm.wait(TIME_LIMIT_S).status == 0, calm
    with start("hit") as hit:
        jobs.wait_until(lambda: "500" in thermodynamics(hit) or hit.status is not None, "step 500", TIME_LIMIT_S)
        network.kill(1)
        assert hit.wait(TIME_LIMIT_S).status == 0, hit
    check_library(tmp_path / "hit", "holdfast", 8)
    assert "host1" in hit.stderr and hit.stdout.count("Reading restart file") == 1, hit
    assert len(thermodynamics(calm)) == 21 and thermodynamics(hit) == thermodynamics(calm)
