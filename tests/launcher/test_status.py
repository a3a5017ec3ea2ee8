"""How a job ends: its exit status, and the line that says why."""

import re
import signal

import pytest

from support import hosts, jobs

LAUNCHED = jobs.program("mpi/launched")
CONTINUE = "--on-failure continue"


@pytest.mark.parametrize("options, action, status, message", [
    ("", "", 0, None),
    ("", "return 2 7", 7, None),
    ("", "abort 3 42", 42, r"rank 3.*MPI_Abort"),
    (CONTINUE, "abort 0 42", 42, r"rank 0.*MPI_Abort"),
    ("", "abort 1 0", 1, r"MPI_Abort"),
    ("", "abort 1 256", 1, r"MPI_Abort"),
    ("", "exit 2 5", 5, r"rank 2 on node1 exited with status 5 without finalizing"),
    ("", "exit 2 0", 1, r"rank 2 on node1 exited with status 0 without finalizing"),
    ("--with-ft no", f"raise 1 {signal.SIGTERM:d}", 128 + signal.SIGTERM, r"rank 1 on node0 .*signal 15.*continue"),
    ("", "misuse 2", None, r"rank 2.*MPI_Send.*dest|MPI_Send.*rank 2.*dest"),
    ("--initial-errhandler mpi_errors_return", "misuse 2", 0, None),
    (f"{CONTINUE} --initial-errhandler MPI_ERRORS_RETURN", "exit 2 5", 0, r"rank 2 on node1 .*the job continues"),
])
def test_status_and_message(options, action, status, message):
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, *options.split(), LAUNCHED, *action.split())
    assert job.status == status if status is not None else job.status, job
    assert re.fullmatch(f"mpiexec: .*({message}).*\n" if message else "", job.stderr), job


def test_the_fatal_handler_ends_a_job_that_would_continue():
    job = jobs.mpiexec("-n", 3, *CONTINUE.split(), LAUNCHED, "raise", 1, 9)
    assert job.status and "MPI_Barrier" in job.stderr and "finished" not in job.stdout, job


def test_a_job_with_no_survivor_fails():
    job = jobs.mpiexec("-n", 2, *CONTINUE.split(), "--inject", "rank=0@0", "--inject", "rank=1@50ms", "sleep", 600)
    assert job.status == 128 + 9 and job.stderr.count("--inject") == 2 and "no rank is left" in job.stderr, job


def test_a_rank_that_never_initializes_is_missed():
    job = jobs.mpiexec("-n", 2, LAUNCHED, ":", "-n", 1, "true")
    assert job.status == 1 and re.fullmatch(r"mpiexec: rank 2 .* exited with status 0 .*\n", job.stderr), job


def test_programs_without_mpi_run_to_their_own_ends():
    job = jobs.mpiexec("-n", 3, "sh", "-c", "[ $HOLDFAST_RANK != 1 ] || exit 6; sleep 0.1; echo done")
    assert job.status == 6 and job.stdout == "done\n" * 2, job


@pytest.mark.parametrize("options", ["", CONTINUE])
def test_a_program_that_cannot_run(tmp_path, options):
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, *options.split(), tmp_path / "absent")
    assert job.status == 127 and re.fullmatch(r"mpiexec: cannot run .*absent.*No such file.*\n", job.stderr), job
    (tmp_path / "text").touch()
    job = jobs.mpiexec("-n", 2, *options.split(), tmp_path / "text")
    assert job.status == 126 and "Permission denied" in job.stderr, job


def test_a_lost_node_ends_the_job_by_default():
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 4, "--inject", "node=2@0.1s", LAUNCHED, "wait")
    assert job.status == 128 + 9 and re.fullmatch(r"mpiexec: node node2 was lost with rank 2.*\n", job.stderr), job


@pytest.mark.parametrize("agent, complaint", [
    ("sh -c 'echo no way in >&2; exit 255'", "no way in"),
    ("no-such-agent", "not found"),
    ("sh -c 'echo Welcome to the machine; exit'", "Welcome to the machine"),
])
def test_a_daemon_that_cannot_be_started(network, agent, complaint):
    job = jobs.run(*network.command(0, jobs.MPIEXEC, "--agent", agent, "--host", "host0,host1", "echo", "ran"))
    assert job.status == 1 and "host1" in job.stderr and complaint in job.stderr and not job.stdout, job


def test_one_missing_host_leaves_nothing_on_the_others(network):
    job = jobs.run(*network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host1,nowhere,host2", "true"))
    assert job.status == 1 and "cannot start the daemon on nowhere" in job.stderr, job
    jobs.wait_until(lambda: not network.processes(), "the hosts to be empty", 30)
