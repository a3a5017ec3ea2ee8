"""Other launchers' variables, schedulers' allocations, rank files, and static links."""

import os
import re

import pytest

from support import hosts, jobs

BIN = jobs.BUILD / "bin"
WHERE = ["sh", "-c", "echo $HOLDFAST_RANK $HOLDFAST_NODE"]


def nodes_by_rank(job):
    assert job.status == 0, job
    return [line.split()[1] for line in sorted(job.stdout.splitlines())]


@pytest.mark.parametrize("names", [
    "HOLDFAST_RANK HOLDFAST_SIZE HOLDFAST_LOCAL_RANK HOLDFAST_LOCAL_SIZE",
    "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE",
    "PMI_RANK PMI_SIZE MPI_LOCALRANKID MPI_LOCALNRANKS", "SLURM_PROCID SLURM_NTASKS SLURM_LOCALID HOLDFAST_LOCAL_SIZE"])
def test_a_rank_finds_its_place_under_each_launchers_names(names):
    script = "echo " + " ".join(f"${name}" for name in names.split()) + " $PMI_FD $PMIX_RANK"
    job = jobs.mpiexec("-n", 3, "--virtual-nodes", 2, "--map-by", "node", "sh", "-c", script,
                       env=dict.fromkeys(["PMI_RANK", "SLURM_PROCID", "SLURM_LOCALID"], "7"))
    assert sorted(job.stdout.splitlines()) == ["0 3 0 2", "1 3 0 1", "2 3 1 2"], job


@pytest.mark.parametrize("job_variable, variable, text", [
    ("PBS_JOBID", "PBS_NODEFILE", "host1\nhost1\nhost2\n"),
    ("JOB_ID", "PE_HOSTFILE", "host1 2 all.q@host1 UNDEFINED\nhost2 1 all.q@host2 UNDEFINED\n"),
    ("LSB_JOBID", "LSB_DJOB_HOSTFILE", "host1\nhost1\nhost2\n"), ("LSB_JOBID", "LSB_MCPU_HOSTS", "host1 2 host2 1 ")])
def test_hosts_come_from_the_allocation(job_variable, variable, text, network, tmp_path):
    (tmp_path / "hosts").write_text(text)
    env = {job_variable: "12", variable: str(tmp_path / "hosts") if "FILE" in variable else text}
    command = network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT)
    assert nodes_by_rank(jobs.run(*command, *WHERE, env=env)) == ["host1", "host1", "host2"]
    assert nodes_by_rank(jobs.run(*command, "--host", "host3", *WHERE, env=env)) == ["host3"]


def test_a_rank_file_gives_hosts_and_cores(network, tmp_path):
    (tmp_path / "ranks").write_bytes(b"# a comment\r\nrank 1=host0 slot=1:0-1\r\n\r\nRANK 0 = +n0  Slot = 5, 2\r\n"
                                     b"rank 2=host0 slot=0:*\r\nrank 3=host0 slot=9\r\nrank 4=+n1\r\n")
    for option in ["--rankfile", "ranks"], ["--map-by", "rankfile:file=ranks"]:
        job = jobs.run(*network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host0,host1", *option,
                                        "--report-bindings", *WHERE), cwd=tmp_path,
                       env={"HWLOC_SYNTHETIC": "package:2 core:4 pu:1"})
        assert nodes_by_rank(job) == ["host0"] * 4 + ["host1"]
        cores = dict(re.findall(r"rank ([0-3]) on .* cores ([-,\d]+),", job.stderr))
        assert cores == {"0": "2,5", "1": "4-5", "2": "0-3"} and "rank 3 on host0 is not bound" in job.stderr, job
        assert "rank 3 is not bound, since host0 lacks a core" in job.stderr, job


@pytest.mark.parametrize("text, words", [
    ("rank 0=localhost\nrank 0=localhost\n", "ranks:2: rank 0 is given twice"),
    ("rank 1=localhost", "no line for rank 0"),
    ("localhost slots=2", "ranks:1: expected a line such as"), ("rank 0=localhost slot=3-1", "last core"),
    ("rank 0=+n4", "there are 0"), ("", "no line for rank 0")])
def test_a_wrong_rank_file_is_refused(text, words, tmp_path):
    (tmp_path / "ranks").write_text(text)
    job = jobs.mpiexec("-rf", "ranks", "true", cwd=tmp_path)
    assert job.status == 2 and words in job.stderr, job


@pytest.mark.skipif(not (jobs.BUILD / "lib" / "libmpi_abi.a").exists(), reason="this build has no static library")
@pytest.mark.parametrize("wrapper, source, flag", [
    ("mpicc", "tests/mpi/coll/mixed_order.c", "-static"), ("mpicc", "tests/mpi/coll/mixed_order.c", "-static-mpi"),
    ("mpif77", "tests/bindings/include_file.f", "-static")])
def test_a_program_links_statically(wrapper, source, flag, tmp_path):
    built = jobs.run(BIN / wrapper, "-w", flag, f"-I{jobs.ROOT}", jobs.ROOT / source, "-o", tmp_path / "program")
    assert built.status == 0 and "libmpi" not in jobs.run("ldd", tmp_path / "program").stdout, built
    job = jobs.mpiexec("-n", 3, "--virtual-nodes", 2, tmp_path / "program")
    assert job.status == 0 and job.stdout == "finished\n" * 3, job
    if wrapper == "mpicc":
        assert jobs.run(tmp_path / "program", env={"PATH": f"{BIN}:{os.environ['PATH']}"}).stdout == "finished\n"


@pytest.mark.skipif(not (jobs.BUILD / "lib" / "libmpi_abi.a").exists(), reason="this build has no static library")
def test_a_static_program_says_that_it_cannot_be_saved(tmp_path):
    jobs.run(BIN / "mpicc", "-static", f"-I{jobs.ROOT}", jobs.ROOT / "tests/debugging/waiter.c", "-o", tmp_path / "a")
    with jobs.Job([jobs.MPIEXEC, "-n", 2, "--snapshot-every", 0.05, "--on-failure", "rollback", tmp_path / "a",
                   tmp_path / "go"]) as job:
        jobs.wait_until(lambda: "has the C library linked in" in job.stderr, "the refusal")
        (tmp_path / "go").touch()
        assert job.wait().status == 0, job
