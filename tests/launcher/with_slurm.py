"""Jobs on a real Slurm of three nodes, host1 to host3. `make test-slurm` runs this."""

import re

import pytest

from support import hosts, jobs, unchanged
from support.slurm import Slurm

LAUNCHED = jobs.program("mpi/launched")
HEAT = [jobs.BUILD / "examples/heat", 128, 1000]
# Slurm's and PMIx's libraries leak.
SURVIVING = {"HOLDFAST_ON_FAILURE": "continue", "ASAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture
def slurm(tmp_path_factory):
    assert hosts.AS_ROOT, "Slurm needs root"
    with hosts.Network(4) as network, Slurm(network, tmp_path_factory.mktemp("slurm")) as made:
        yield made


@pytest.fixture(scope="module")
def answer():
    return re.search("heat: answer.*", jobs.mpiexec("-n", 2, *HEAT).stdout)[0]


def places(text):
    return sorted(re.findall(r"rank (\d) of \d on (\w+)", text))


def test_mpiexec_takes_its_hosts_from_the_allocation(slurm):
    job = jobs.run(*slurm.command("salloc", "-N3", "-n5", jobs.MPIEXEC, LAUNCHED))
    assert job.status == 0 and [node[-1] for _, node in places(job.stdout)] == list("11223"), job
    assert "srun" not in job.stderr, job


def test_srun_starts_the_ranks(slurm):
    job = jobs.run(*slurm.command("srun", "--mpi=pmix", "-N3", "-n6", "-m", "cyclic", LAUNCHED),
                   env={**SURVIVING, "HOLDFAST_ON_FAILURE": ""})
    assert job.status == 0 and [node[-1] for _, node in places(job.stdout)] == list("123123") and not job.stderr, job
    for policy in "continue", "restart":
        job = jobs.run(*slurm.command("srun", "--mpi=pmix", "--kill-on-bad-exit", "-N3", "-n3",
                                      jobs.program("launcher/survivor")),
                       env={**SURVIVING, "HOLDFAST_ON_FAILURE": policy})
        assert job.status == 0 and job.stdout.count("sum 3 of 3") == 3 and "rank 1 on host2" in job.stderr, job
    job = jobs.run(*slurm.command("srun", "--mpi=pmix", "-N3", "-n6", LAUNCHED, "raise", 5, 9),
                   env={**SURVIVING, "HOLDFAST_ON_FAILURE": ""})
    assert job.status != 0 and "finished" not in job.stdout, job


def test_a_batch_job_with_mpiexec_outlives_a_node(slurm, answer):
    output = slurm.folder / "output"
    output.touch()
    script = " ".join(map(str, [jobs.MPIEXEC, "--on-failure", "continue", *HEAT, 5]))
    command = ["sbatch", "--no-kill", "-N3", "-n6", "-o", output, "--wrap", f"{script}; echo status $?"]
    assert jobs.run(*slurm.command("env", "-u", jobs.MARKER, *command), cwd=slurm.folder).status == 0
    jobs.wait_until(lambda: re.search("cells on 6 ranks|status", output.read_text()), "the job to start")
    slurm.network.power_off(2)
    jobs.wait_until(lambda: "status" in output.read_text(), "the job to end")
    text = output.read_text()
    assert "node host2 was lost with ranks 2-3" in text and answer in text and "status 0" in text, text


def test_a_step_of_srun_outlives_a_node(slurm, answer):
    command = slurm.command("srun", "--mpi=pmix", "--no-kill", "-N3", "-n6", *HEAT, 5)
    with jobs.Job(command, env=SURVIVING, cwd=slurm.folder) as job:
        job.wait_for_output("cells on 6 ranks")
        slurm.network.power_off(2)
        job.wait_for_output(answer)
        assert job.wait().status == 0 and "node host2 was lost with ranks 2-3" in job.stderr, job
        job.wait_until_gone()


def test_a_chain_of_batch_jobs_finishes_an_unchanged_program(slurm):
    """The script is the manual's, with seconds for hours."""
    scene = unchanged.Scene(slurm.folder, 300, 10000, "files", "windows", "input",
                            layout=("-n", 6, "--virtual-nodes", 3))
    script, output = slurm.folder / "chain.sh", slurm.folder / "output"
    output.touch()
    script.write_text(f"""#!/bin/sh
#SBATCH --nodes 3 --ntasks 6 --output {output} --error {slurm.folder}/errors --open-mode append
if [ -d {scene.saved}/holdfast-snapshot ]; then
    {jobs.MPIEXEC} --suspend-after 1500ms --resume {scene.saved} <{scene.input}
else
    {jobs.MPIEXEC} --suspend-after 1500ms --checkpoint-dir {scene.saved} --on-failure rollback \\
        {" ".join(map(str, scene.command))} <{scene.input}
fi
status=$?
echo $status >>{slurm.folder}/statuses
[ $status != 75 ] || sbatch --quiet {script}
""")
    statuses = slurm.folder / "statuses"
    statuses.touch()
    assert jobs.run(*slurm.command("env", "-u", jobs.MARKER, "sbatch", script), cwd=scene.work).status == 0
    jobs.wait_until(lambda: {*statuses.read_text().split()} - {"75"}, "the last job of the chain", 120)
    assert re.fullmatch("(75\n)+0\n", statuses.read_text()), (slurm.folder / "errors").read_text()
    assert output.read_text() == scene.expected
    assert unchanged.files_in(scene.work) == unchanged.files_in(scene.plain)
