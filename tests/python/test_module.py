"""The holdfast module, with an mpi4py that was built for Open MPI."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from support import hosts, jobs, manual

HERE = Path(__file__).parent
PYTHON = [sys.executable, "-B", "-m", "mpi4py"]
ENV = {"PYTHONPATH": f"{jobs.BUILD}/lib/python:{jobs.BUILD}/debian-mpi4py/usr/lib/python3/dist-packages"}
DIE_ONCE = """import os, sys

def die_once():
    died = os.path.exists(sys.argv[1])
    assert not died or state["step"] >= 50, "it began again"
    if world.rank == 1 and state["step"] == 50 and not died:
        open(sys.argv[1], "w").close()
        os.kill(os.getpid(), 9)

"""

pytestmark = pytest.mark.skipif(jobs.is_sanitized(), reason="Python cannot load a library that needs a sanitizer")


def test_ulfm_checkpoints_and_repair():
    job = jobs.mpiexec("-n", 4, "--on-failure", "continue", *PYTHON, HERE / "calls.py", env=ENV)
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


@pytest.mark.parametrize("ranks", [1, 5])
def test_a_pool_gives_every_result_through_ten_killed_workers_and_a_lost_node(ranks, network, tmp_path):
    command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host0:1,host1:2,host2:2", "-n", ranks, "--on-failure",
               "continue", sys.executable, "-B", HERE / "farm.py", "losses", tmp_path]
    with jobs.Job(network.command(0, *command), env=ENV) as job:
        jobs.wait_until(lambda: (tmp_path / "halfway").exists() or job.status is not None, "half of the tasks")
        network.kill(1)
        (tmp_path / "cut").touch()
        assert job.wait().status == 0 and job.stdout == "finished\n" and "host1" in job.stderr, job
    assert len(list(tmp_path.glob("killed-*"))) == 10


@pytest.mark.parametrize("ranks, scene", [(1, "errors"), (3, "errors"), (1, "unguarded")])
def test_what_goes_wrong_in_a_task_reaches_its_future(ranks, scene, tmp_path):
    job = jobs.mpiexec("-n", ranks, "--on-failure", "continue", sys.executable, "-B", HERE / "farm.py", scene, tmp_path,
                       env=ENV)
    assert job.status == 0 and job.stdout == "finished\n" and "Traceback" not in job.stderr, job


@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), 9)"])
def test_workers_end_if_rank_0_makes_no_pool(ending):
    code = f"import holdfast, os, sys; from mpi4py import MPI; MPI.COMM_WORLD.rank or {ending}; holdfast.Pool()"
    job = jobs.mpiexec("-n", 3, "--on-failure", "continue", sys.executable, "-B", "-c", code, env=ENV)
    assert job.status == 0 and "Traceback" not in job.stderr, job


def test_the_manuals_pool(tmp_path):
    (tmp_path / "farm.py").write_text(manual.block("python.md", "holdfast.Pool"))
    job = jobs.mpiexec("-n", 4, "--on-failure", "continue", *PYTHON, tmp_path / "farm.py", env=ENV)
    assert job.status == 0 and job.stdout == "328350\n", job


def test_pip_installs_this_version():
    assert not manual.untested("python.md", "holdfast.load", "holdfast.Pool", "pip install")
    version = re.search(r'HF_VERSION "(.*)"', (jobs.ROOT / "proto" / "wire" / "version.h").read_text())[1]
    assert f'version = "{version}"' in (jobs.ROOT / "pyproject.toml").read_text()
