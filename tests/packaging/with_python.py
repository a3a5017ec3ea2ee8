"""mpi4py, built from source against this build. `make check-python` runs these."""

import os
import signal
from pathlib import Path

from support import jobs, manual

PYTHON = [os.environ["MPI_PYTHON"], "-B", "-m", "mpi4py"]
ENV = {"PYTHONPATH": str(jobs.BUILD / "lib" / "python")}
DIE_ONCE = """import os, sys

def die_once():
    died = os.path.exists(sys.argv[1])
    assert not died or state["step"] >= 50, "it began again"
    if world.rank == 1 and state["step"] == 50 and not died:
        open(sys.argv[1], "w").close()
        os.kill(os.getpid(), 9)

"""


def test_revoke_shrink_and_agree_are_real():
    program = Path(__file__).with_name("python_calls.py")
    job = jobs.mpiexec("-n", 4, "--on-failure", "continue", *PYTHON, program, env=ENV)
    assert job.status == 0 and job.stdout == "finished\n" * 3, job


def test_the_example_survives_a_killed_rank_with_the_answer_of_the_c_one(tmp_path):
    expected = jobs.mpiexec("-n", 4, jobs.BUILD / "examples" / "ring_repair", 200, 0).stdout
    command = [jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 2, "--on-failure", "continue", "--checkpoint-dir", tmp_path,
               *PYTHON, jobs.ROOT / "examples" / "ring_repair.py", 200, 10000]
    with jobs.Job(command, env=ENV) as job:
        jobs.wait_until(lambda: job.status is not None or any(tmp_path.glob("ring/*")), "a checkpoint")
        victim = next(pid for pid in job.processes()
                      if b"HOLDFAST_RANK=2\0" in Path(f"/proc/{pid}/environ").read_bytes())
        os.kill(victim, signal.SIGKILL)
        job.wait()
    assert job.status == 0 and job.stdout.startswith("resumed at step") and "rank 2" in job.stderr, job
    assert expected.startswith("answer") and job.stdout.endswith(expected), job


def test_the_manuals_program_goes_on_from_its_checkpoint(tmp_path):
    program = manual.block("python.md", "holdfast.load")
    dying = program.replace("    holdfast.save", "    die_once()\n    holdfast.save")
    assert dying != program
    (tmp_path / "plain.py").write_text(program)
    (tmp_path / "dying.py").write_text(DIE_ONCE + dying)
    job = jobs.mpiexec("-n", 3, *PYTHON, tmp_path / "plain.py", env=ENV)
    assert job.status == 0 and job.stdout == "sum 14850\n", job
    job = jobs.mpiexec("-n", 3, "--on-failure", "restart", *PYTHON, tmp_path / "dying.py", tmp_path / "died", env=ENV)
    assert job.status == 0 and job.stdout == "sum 14850\n" and (tmp_path / "died").exists(), job


def test_the_manuals_commands_run_the_example():
    assert not manual.untested("python.md", "holdfast.load", "pip install")
    # The first line is the one that `make check-python` has run.
    commands = manual.block("python.md", "pip install").split("\n", 1)[1].replace("PREFIX", str(jobs.BUILD))
    path = f"{jobs.BUILD / 'bin'}:{Path(PYTHON[0]).parent}:{os.environ['PATH']}"
    job = jobs.run("sh", "-ec", commands, env={"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}, cwd=jobs.ROOT)
    assert job.status == 0 and "answer " in job.stdout and "rank 2" in job.stderr, job
