"""Open MPI's programs under our launcher, and ours under its. `make test-openmpi` runs this."""

import os
import re
import subprocess

import pytest

from bench import contestants
from support import hosts, jobs

PREFIX = jobs.ROOT / os.environ.get("PEER_DIR", "build/peers") / "openmpi"
HEAT = jobs.ROOT / "examples/heat.c"
SETTINGS = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm,tcp", "OMPI_MCA_mpi_yield_when_idle": "1",
            "ASAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """Builds a source file with Open MPI."""
    assert contestants.OpenMpi("ob1", "openmpi", PREFIX).install(), "micromamba is needed to install Open MPI"
    folder = tmp_path_factory.mktemp("openmpi")

    def build(source):
        subprocess.run([PREFIX / "bin/mpicc", "-D_GNU_SOURCE", "-include", "mpi.h", "-include", "mpi-ext.h",
                        f"-I{jobs.ROOT}", source, f"-Wl,-rpath,{PREFIX}/lib", "-lm", "-o", folder / source.stem],
                       check=True, env={**os.environ, "OMPI_CC": "cc"})
        return folder / source.stem
    return build


@pytest.fixture(scope="module")
def answer():
    return re.search("heat: answer.*", jobs.mpiexec("-n", 2, jobs.BUILD / "examples/heat", 64, 100).stdout)[0]


def under_ours(network, *words):
    return network.command(0, jobs.MPIEXEC, "--pmix", "--agent", hosts.AGENT, "-H", "host0:2,host1:2", *words)


def test_its_program_runs_on_two_hosts(network, theirs, answer):
    heat = theirs(HEAT)
    assert "libmpi.so.40" in jobs.run("ldd", heat).stdout
    job = jobs.run(*under_ours(network, heat, 64, 100), env=SETTINGS)
    assert job.status == 0 and "on 4 ranks" in job.stdout and answer in job.stdout and not job.stderr, job


def test_its_program_hears_of_a_death_and_goes_on(network, theirs, answer):
    telling = ["sh", "-c", 'echo rank $PMIX_RANK $$; exec stdbuf -oL "$@"', "sh"]
    command = under_ours(network, "--on-failure", "continue", *telling, theirs(HEAT), 64, 100, 3)
    with jobs.Job(command, env=SETTINGS) as job:
        job.wait_for_output("on 4 ranks")
        job.wait_for_output("rank 3 ")
        os.kill(int(re.search(r"rank 3 (\d+)", job.stdout)[1]), 9)
        assert job.wait().status == 0 and "lost 1 of 4" in job.stdout and answer in job.stdout, job


def under_theirs(network, *words):
    return network.command(0, PREFIX / "bin/prterun", "--allow-run-as-root", "--prefix", PREFIX, "--bind-to", "none",
                           "--prtemca", "plm_ssh_agent", hosts.AGENT, "--host", "host0:2,host1:2", "-n", 4,
                           "-x", "ASAN_OPTIONS=detect_leaks=0", *words)


def test_our_program_runs_under_prterun(network):
    job = jobs.run(*under_theirs(network, jobs.program("mpi/launched")))
    assert job.status == 0 and job.stdout.count("finished") == 4, job
    assert sorted(re.findall("rank.*", job.stdout)) == [f"rank {i} of 4 on host{i // 2}" for i in range(4)], job


@pytest.mark.parametrize("policy", ["continue", "restart"])
def test_our_program_outlives_a_rank_under_prterun(network, policy):
    job = jobs.run(*under_theirs(network, "-x", f"HOLDFAST_ON_FAILURE={policy}", jobs.program("launcher/survivor")))
    assert job.status == 0 and job.stdout.count("sum 6 of 4") == 4 and "rank 1 on host0" in job.stderr, job
