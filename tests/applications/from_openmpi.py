"""Programs built for Open MPI give its results on Holdfast with no flag, and outlive a host.
`make applications` runs this."""

import itertools
import os
import re
import shutil
import sysconfig
from collections import namedtuple
from pathlib import Path

import pytest

from support import holdfast, hosts, jobs

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ["APPLICATION_DIR"])
DEBIAN, QE, GROMACS = INSTALLED / "debian-openmpi" / "usr", INSTALLED / "qe", INSTALLED / "gromacs"
DEBIAN_LIB = DEBIAN / "lib" / sysconfig.get_config_var("MULTIARCH")
ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# The packages are only unpacked.
DEBIAN_ENV = {"LD_LIBRARY_PATH": ":".join(str(DEBIAN_LIB / each) for each in ("", "blas", "lapack")),
              "PYTHONPATH": str(DEBIAN / "lib" / "python3" / "dist-packages"), "OPAL_DESTDIR": str(DEBIAN.parent)}
TIME_LIMIT_S = 600

# `results` picks the lines that must not differ from the text of `output`, which grows as the program runs.
Program = namedtuple("Program", "prefix command output results")


def prepare(*command, folder, stdin=None):
    job = jobs.run(*command, cwd=folder, stdin=stdin, env=ENV, limit_s=TIME_LIMIT_S)
    assert job.status == 0, job


def hpcc(folder):
    text = (DEBIAN / "share" / "doc" / "hpcc" / "examples" / "_hpccinf.txt").read_text()
    (folder / "hpccinf.txt").write_text(re.sub(r"(?m)^2(?= +Ps)", "1", text))
    return Program(DEBIAN, [DEBIAN / "bin" / "hpcc"], "hpccoutf.txt",
                   r"(?m)^(?:Begin of .*|(?:Success|HPL_[A-Z]norm\w+|PTRANS_residual|MPIFFT_maxErr|\w+_Errors)=.*)")


def lammps(folder):
    return Program(DEBIAN, [DEBIAN / "bin" / "lmp", "-in", HERE / "plain_melt.in"], None, r"(?m)^step \d+: .*")


def mpi4py(folder):
    return Program(DEBIAN, ["/usr/bin/python3", "-B", HERE / "long_run.py", "numpy"], None, r"(?m)^step \d+: .*")


def gromacs(folder):
    """Liquid argon."""
    places = list(itertools.product(range(10), repeat=3))
    atoms = "".join(f"{n:5}Ar      Ar{n:5}" + "".join(f"{0.36 * each:8.3f}" for each in place) + "\n"
                    for n, place in enumerate(places, 1))
    (folder / "conf.gro").write_text(f"argon\n{len(places)}\n{atoms}3.6 3.6 3.6\n")
    (folder / "topol.top").write_text(
        "[defaults]\n1 2\n[atomtypes]\nAr 18 39.948 0 A 0.34 0.996\n[moleculetype]\nAr 1\n[atoms]\n1 Ar 1 Ar Ar 1 0\n"
        f"[system]\nargon\n[molecules]\nAr {len(places)}\n")
    (folder / "grompp.mdp").write_text("nsteps = 20000\ndt = 0.005\nnstlog = 20\ngen-vel = yes\ngen-temp = 120\n"
                                       "gen-seed = 7\nverlet-buffer-tolerance = -1\nrlist = 1.1\n")
    prepare(GROMACS / "bin" / "gmx_mpi", "grompp", folder=folder)
    return Program(GROMACS, [GROMACS / "bin" / "gmx_mpi", "mdrun", "-reprod", "-nb", "cpu", "-pin", "off"], "md.log",
                   r"Total Energy.*\n(.*)")


def quantum_espresso(folder):
    """A vibrating hydrogen molecule."""
    with (HERE / "hydrogen_atom.in").open() as atom:
        prepare(QE / "bin" / "ld1.x", folder=folder, stdin=atom)
    return Program(QE, [QE / "bin" / "pw.x", "-in", HERE / "hydrogen.in"], None, r"(?m)^! +total energy.*")


def results(program, job, folder):
    path = program.output and folder / program.output
    return re.findall(program.results, job.stdout if not path else path.read_text() if path.exists() else "")


@pytest.mark.parametrize("make", [hpcc, lammps, mpi4py, gromacs, quantum_espresso])
def test_results_are_open_mpis(make, network, tmp_path):
    (tmp_path / "input").mkdir()
    program = make(tmp_path / "input")
    env = {**ENV, **(DEBIAN_ENV if program.prefix == DEBIAN else {})}

    def start(name, *launcher):
        shutil.copytree(tmp_path / "input", tmp_path / name)
        return jobs.Job(network.command(0, *launcher, "-n", 2, *program.command), cwd=tmp_path / name, env=env)

    def finish(name, job):
        assert job.wait(TIME_LIMIT_S).status == 0, job
        return results(program, job, tmp_path / name)

    theirs = program.prefix / "bin" / ("mpiexec.openmpi" if program.prefix == DEBIAN else "mpiexec")
    with start("theirs", theirs, "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", "false") as job:
        expected = finish("theirs", job)
    assert len(expected) > 20
    with start("calm", jobs.MPIEXEC) as job:
        assert finish("calm", job) == expected

    with start("hit", jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host0:1,host1:1,host2:1", "--on-failure",
               "rollback") as job:
        def reach(count):
            jobs.wait_until(lambda: len(results(program, job, tmp_path / "hit")) >= count or job.status is not None,
                            f"result {count}", TIME_LIMIT_S)
            assert job.status is None, job

        reach(3)
        holdfast.Client(network.command(0)).text("snapshot")
        reach(len(results(program, job, tmp_path / "hit")) + 1)
        network.kill(1)
        assert finish("hit", job) == expected and job.stderr.count("rolling the job back") == 1, job


@pytest.mark.parametrize("source, prefix", [*itertools.product(["openmpi.c", "include_file.f"], [DEBIAN, QE]),
                                            ("modules.f90", DEBIAN)])
def test_built_with_open_mpis_headers(source, prefix, tmp_path):
    folder = HERE if source == "modules.f90" else jobs.ROOT / "tests" / "bindings"
    # Debian's modules suit Debian's compiler.
    modules = next(DEBIAN_LIB.glob("fortran/*/openmpi/mpi_f08.mod")).parent if source == "modules.f90" else folder
    home = DEBIAN_LIB / "openmpi" if prefix == DEBIAN else prefix
    lib = DEBIAN_LIB if prefix == DEBIAN else prefix / "lib"
    compiler = ["cc", "-w"] if source.endswith(".c") else ["gfortran", "-w", "-fallow-argument-mismatch"]
    prepare(*compiler, f"-I{modules}", f"-I{home / 'include'}", f"-I{jobs.ROOT}", folder / source,
            *(lib / f"libmpi{part}.so.40" for part in ("_usempif08", "_usempi_ignore_tkr", "_mpifh", "")),
            "-Wl,--allow-shlib-undefined", folder=tmp_path)
    job = jobs.mpiexec("-n", 2, "--virtual-nodes", 2, tmp_path / "a.out")
    assert job.status == 0 and job.stdout == "finished\n" * 2, job
