"""Restarts and repairs. Each random run's number seeds its plan; SEED shifts them all."""

import os
import random
import re
import signal
import subprocess

import pytest

from support import hosts, jobs, workload

VICTIMS = jobs.program("faults/process/victims")
RESTART = ["--on-failure", "restart"]


def homes(job):
    found = re.findall(r"^rank (\d+) on (\S+) after", job.stdout, re.MULTILINE)
    assert len(dict(found)) == len(found), job
    return [node for _, node in sorted(found, key=lambda pair: int(pair[0]))]


@workload.repeated("RECOVERY_RUNS", 4)
@pytest.mark.parametrize("policy", ["continue", "restart"])
def test_random_faults(policy, run, tmp_path):
    chance = random.Random(int(os.environ.get("SEED", 0)) + run)
    # One node besides the spared one stays, so that a fault always finds a process to take it.
    faults = [f"rank:{int(20000 ** chance.random())}" for _ in range(6)]
    faults += [f"node:{int(20000 ** chance.random())}" for _ in range(2)]
    chance.shuffle(faults)
    job = jobs.mpiexec("-n", 8, "--virtual-nodes", 4, "--on-failure", policy, "--max-restarts", 100, VICTIMS,
                       tmp_path, "node3", *faults, cwd=tmp_path)
    assert job.status == 0 and len(homes(job)) == 8, job
    assert all((tmp_path / str(index)).exists() for index in range(len(faults))), job


@pytest.mark.parametrize("policy", ["continue", "restart"])
def test_the_launchers_node_is_lost_and_spares_take_its_ranks(policy, network, tmp_path):
    slots = ",".join(f"{name}:2" for name in network.names)
    # No one takes this fault, so the job runs until the test makes the file.
    command = network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", slots,
                              "-n", 6, "--on-failure", policy, "--node-timeout", 1, "sh", "-c",
                              'echo started; exec "$0" "$@"', VICTIMS, tmp_path, "-", "never")
    with jobs.Job(command, cwd=tmp_path) as job:
        job.wait_for_output("started", 6)
        network.power_off(0)
        (tmp_path / "0").touch()

        def finished_log():
            return next((text for log in tmp_path.glob("holdfast-*.log") if "ended" in (text := log.read_text())), "")

        log = jobs.wait_until(finished_log, "the log")
        job.wait_until_gone()
    assert "exit status 0" in log and f"node {network.names[0]} was lost" in log, log
    placed = dict(re.findall(r"^rank (\d) on (\S+)", log, re.MULTILINE))
    assert [placed[str(rank)] for rank in range(6)] == [network.names[host] for host in (3, 3, 1, 1, 2, 2)], log


def shell(script, *options, **arguments):
    return jobs.mpiexec(*RESTART, *options, "sh", "-c", script, **arguments)


def test_a_restart_keeps_ranks_on_their_nodes_and_says_so_once():
    job = shell('[ $HOLDFAST_RESTARTS = 2 ] && exec echo rank $HOLDFAST_RANK on $HOLDFAST_NODE after;'
                '[ $HOLDFAST_RANK = 2 ] && kill -9 $$; exec sleep 100', "-n", 4, "--virtual-nodes", 2)
    assert job.status == 0 and homes(job) == ["node0", "node0", "node1", "node1"], job
    assert job.stderr.splitlines() == [
        f"mpiexec: rank 2 on node1 was killed by signal 9 (Killed); restarting the job (restart {number})"
        for number in (1, 2)], job


@pytest.mark.parametrize("options, runs", [([], 11), (["--max-restarts", 2], 3), (["--max-restarts", 0], 1)])
def test_the_limit_ends_the_job(options, runs):
    job = shell("echo $HOLDFAST_RESTARTS; kill -TERM $$", "-n", 1, *options)
    assert job.status == 128 + signal.SIGTERM and job.stdout.split() == [str(run) for run in range(runs)], job
    assert job.stderr.endswith(f"ending the job, which has reached --max-restarts {runs - 1}\n"), job


def test_a_program_that_fails_by_itself_is_not_restarted():
    job = shell("echo ran; exit 3", "-n", 1)
    assert (job.status, job.stdout) == (3, "ran\n"), job
    job = shell(f'[ $HOLDFAST_RANK = 1 ] && exit 3; exec {VICTIMS} . - never', "-n", 2)
    assert job.status == 3 and "only a signal or a lost node restarts" in job.stderr, job
    job = jobs.mpiexec(*RESTART, "-n", 2, "/no/such/program")
    assert job.status == 127 and "restart" not in job.stderr, job


def test_a_cancelled_job_never_restarts():
    with jobs.Job([jobs.MPIEXEC, *RESTART, "-n", 2, "sh", "-c", "echo started; exec sleep 100"]) as job:
        job.wait_for_output("started", 2)
        job.process.send_signal(signal.SIGINT)
        job.wait().wait_until_gone()
    assert job.status == 128 + signal.SIGINT and job.stdout.count("started") == 2 and not job.stderr, job


def test_each_run_reads_the_input_from_its_start():
    script = 'read line; echo "$HOLDFAST_RESTARTS $line"; [ $HOLDFAST_RESTARTS = 2 ] || kill -9 $$'
    with jobs.Job([jobs.MPIEXEC, *RESTART, "-n", 1, "sh", "-c", script], stdin=subprocess.PIPE, bufsize=0) as job:
        job.process.stdin.write(b"first\n")
        jobs.wait_until(lambda: "restart 1" in job.stderr, "the restart")
        job.process.stdin.close()
        job.wait()
    assert (job.status, job.stdout) == (0, "0 first\n1 first\n2 first\n"), job


def test_an_injection_finds_the_restarted_rank():
    job = shell('[ $HOLDFAST_RESTARTS = 2 ] || exec sleep 100', "-n", 2, "--inject", "rank=1@0", "--inject", "rank=0@1")
    assert job.status == 0 and job.stderr.count("--inject") == 2, job


def test_a_program_without_mpiexec_spawns():
    job = jobs.run(jobs.program("mpi/process/spawn"))
    assert job.status == 0 and "finished" in job.stdout and job.stdout.count("child done") == 9, job
    assert not job.stderr, job


def test_a_death_before_the_librarys_thread_has_run_is_not_blamed_on_a_peer():
    with jobs.Job([jobs.MPIEXEC, "-n", 2, "--virtual-nodes", 2, "--on-failure", "continue",
                   jobs.program("faults/process/slow_death_futex")]) as job:
        jobs.wait_until(lambda: job.stdout or job.stderr, "an outcome")
        assert job.stdout == "finished\n", job


def test_a_helper_that_ended_earlier_is_no_survivor():
    job = jobs.mpiexec("-n", 1, "--on-failure", "continue", jobs.program("faults/process/orphaning"))
    assert job.status == 128 + signal.SIGKILL and "no rank is left" in job.stderr and "finished" in job.stdout, job


def test_a_program_without_mpiexec_keeps_its_pipes_and_blocked_signals_to_itself():
    job = jobs.run(jobs.program("mpi/process/alone"))
    assert job.status == 0 and job.stdout == "finished\n", job
