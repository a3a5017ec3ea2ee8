"""Under --on-failure rollback, a job that loses ranks and nodes leaves the output and files of an undisturbed run."""

import sys

import pytest

from support import jobs, unchanged
from support.unchanged import Scene, needs_snapshots

ROLLBACK = ("--on-failure", "rollback")
ON_DEMAND = (*ROLLBACK, "--snapshot-every", "never")


def snapshot_then_kill(job, step, victim="unchanged", program="unchanged"):
    """Takes a snapshot after `step`, and kills a process once the job has run on from there."""
    job.wait_for_output(f"step {step}:")
    unchanged.client_of(job, program).text("snapshot")
    job.wait_for_output("step", job.stdout.count("step") + 10)
    unchanged.kill(unchanged.processes_of(job, victim)[-1])


@needs_snapshots
@pytest.mark.parametrize("features", ["", "files", "windows", "threads", "input", "spin", "alone", "spawn files",
                                      "events"])
def test_a_rank_and_then_a_node_are_lost(tmp_path, features):
    scene = Scene(tmp_path, 300, 5000, *features.split())
    with scene.start(*ON_DEMAND) as job:
        snapshot_then_kill(job, 10)
        snapshot_then_kill(job, job.stdout.count("step") + 20, "holdfastd")
    assert job.stderr.count("rolling the job back") == 2 and "other lines" not in job.stderr, job
    scene.check(job)


@needs_snapshots
@pytest.mark.parametrize("layout", [("-n", 1), ("-n", 3), ("-x", "HOLDFAST_RING_MEMORY=0", "-n", 4)])
def test_on_one_node(tmp_path, layout):
    scene = Scene(tmp_path, 200, 5000, "windows", "files", layout=layout)
    with scene.start(*ON_DEMAND) as job:
        snapshot_then_kill(job, 10)
    assert "rolling the job back" in job.stderr, job
    scene.check(job)


@needs_snapshots
def test_fortran_with_openmp(tmp_path):
    scene = Scene(tmp_path, 0, 0, layout=("-x", "OMP_WAIT_POLICY=passive", "-n", 3, "--virtual-nodes", 3),
                  program=jobs.program("snapshots/relax"))
    with scene.start(*ON_DEMAND, "--checkpoint-dir", scene.saved) as job:
        for _ in range(2):
            snapshot_then_kill(job, job.stdout.count("step") + 10, "holdfastd", "relax")
        job.wait_for_output("step", job.stdout.count("step") + 10)
        unchanged.client_of(job, "relax").text("suspend", "relax")
    assert job.status == unchanged.SUSPENDED and job.stderr.count("rolling the job back") == 2, job
    with scene.resume() as last:
        pass
    scene.check(job, last)


@needs_snapshots
@pytest.mark.parametrize("victim", ["unchanged", "holdfastd"])
def test_spawned_processes_and_published_names_go_back(tmp_path, victim):
    scene = Scene(tmp_path, 300, 5000, "workers", "visitors", "helper", layout=unchanged.ROOM_FOR_SPAWNS)
    with scene.start("-v", *ON_DEMAND) as job:
        snapshot_then_kill(job, 15, victim)
        snapshot_then_kill(job, 100, "unchanged")
    scene.check(job)


def test_without_a_snapshot_the_job_and_its_files_go_back_to_the_start(tmp_path):
    scene = Scene(tmp_path, 200, 5000, "files", "input")
    with scene.start(*ON_DEMAND) as job:
        job.wait_for_output("step 20:")
        unchanged.kill(unchanged.processes_of(job, "unchanged")[0])
    assert "restarting the job" in job.stderr, job
    scene.check(job)


@needs_snapshots
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_behind_a_wrapper_that_prints_and_redirects(shell, tmp_path):
    script = '[ $HOLDFAST_RANK != 0 ] || echo hi; echo once >>note.$HOLDFAST_RANK; "$@" 2>errors.$HOLDFAST_RANK; exit'
    scene = Scene(tmp_path, 200, 5000, "files", wrapper=[shell, "-c", script, "sh"])
    with scene.start(*ON_DEMAND) as job:
        snapshot_then_kill(job, 10, "holdfastd")
    scene.check(job)


@needs_snapshots
def test_a_sleep_outlasts_many_snapshots_and_still_ends(tmp_path):
    scene = Scene(tmp_path, 2, 400000, "threads")
    with scene.start(*ROLLBACK, "--snapshot-every", "20ms") as job:
        pass
    assert not job.stderr
    scene.check(job)


@pytest.mark.parametrize("obstacle, words", [("socket", "rank 3 has a socket open"),
                                             ("mapping", "mapped.3.0 for writing")])
def test_what_cannot_be_saved_is_named_and_the_job_goes_on(tmp_path, obstacle, words):
    scene = Scene(tmp_path, 200, 5000, obstacle)
    with scene.start(*ON_DEMAND) as job:
        job.wait_for_output("step 1:")
        refusal = unchanged.client_of(job).refusal("snapshot")
    assert ("8 TiB" if jobs.is_sanitized() else words) in refusal and "the job goes on" in job.stderr, job
    scene.check(job)


@needs_snapshots
def test_lines_that_differ_after_a_rollback_are_shown(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(f"""
import ctypes, os, time
mpi = ctypes.CDLL("{jobs.BUILD}/lib/libmpi_abi.so.1")
mpi.MPI_Init(None, None)
for step in range(200):
    print(f"step {{step}}: {{os.getpid()}}", flush=True)
    time.sleep(0.005)
mpi.MPI_Finalize()
""")
    command = [jobs.MPIEXEC, *ROLLBACK, "--snapshot-every", "100ms", "--inject", "rank=0@0.55", "-n", 1]
    job = jobs.run(*command, sys.executable, program, cwd=tmp_path)
    steps = [int(line.split()[1][:-1]) for line in job.stdout.splitlines()]
    assert job.status == 0 and sorted({*steps}) == [*range(200)], job
    assert ("other lines than before" in job.stderr) == (len(steps) > 200), job


@pytest.mark.parametrize("words, problem", [
    ("--suspend-after 1 true", "needs a --checkpoint-dir"),
    ("--snapshot-every often true", "--snapshot-every"),
    ("--snapshot-every 1 --on-failure continue true", "has no snapshots"),
    ("--suspend-on KILL true", "cannot use SIGKILL"),
    ("--resume . true", "takes the place of a program"),
    ("--resume .", "there is no snapshot in ."),
])
def test_bad_options(tmp_path, words, problem):
    job = jobs.mpiexec(*words.split(), cwd=tmp_path)
    assert job.status == 2 and problem in job.stderr, job


@needs_snapshots
@pytest.mark.parametrize("options, name", [(("-x", "HOLDFAST_NETWORK=ucx"), "UCX"), (("--encrypt",), "TCP, encrypted"),
                                           (("-x", "HOLDFAST_NETWORK=ofi", "-x", "HOLDFAST_RDMA=yes"), "libfabric")])
def test_a_job_goes_back_on_each_network(tmp_path, options, name):
    scene = Scene(tmp_path, 300, 5000, "windows")
    with scene.start("-v", *options, *ON_DEMAND) as job:
        snapshot_then_kill(job, 40)
        snapshot_then_kill(job, job.stdout.count("step") + 40, "holdfastd")
    assert job.stderr.count("rolling the job back") == 2, job
    assert f"over {name}" in job.stderr.rpartition("rolling the job back")[2], job
    scene.check(job)
