"""A rank's fate is that of its MPI process, whatever wraps it, and what it leaves running gets time to finish."""

import signal

import pytest

from support import jobs, worker
from support.worker import RESTART

WRAPPERS = ["tee", "cleanup", "nested"]
KILLS = {"before": "1st:0:raise=9 init barrier finalize", "during": "init 1st:0:raise=9 barrier finalize",
         "after": "init barrier finalize 1st:0:raise=9"}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("when", KILLS)
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_kill_under_a_wrapper_restarts_the_job(ranks, when, wrapper, tmp_path):
    job = worker.run(f"-n {ranks} {RESTART}", f"{KILLS[when]} write", wrapper, cwd=tmp_path)
    assert job.status == 0 and "restart 1" in job.stderr and len([*tmp_path.iterdir()]) == ranks, job


@pytest.mark.parametrize("when", KILLS)
def test_a_kill_under_a_wrapper_fails_the_job(when):
    job = worker.run("-n 1", KILLS[when].replace("=9", f"={signal.SIGUSR1:d}"), "tee")
    assert job.status in (128 + signal.SIGUSR1, 137) and "rank 0" in job.stderr, job


@pytest.mark.parametrize("steps, status", [("init 0:exit=5 barrier", 5), ("init finalize 0:exit=3", 3),
                                           ("init finalize exit=0", 0), ("exit=4", 0)])
def test_an_exit_under_a_wrapper_is_no_kill(steps, status):
    job = worker.run(f"-n 2 {RESTART}", steps, "tee")
    assert job.status == status and "restarting" not in job.stderr, job


def test_a_wrapper_that_fails_after_its_program_fails_the_job():
    assert worker.run("-n 2", "init finalize", '"$0" "$@"; exit 6').status == 6


@pytest.mark.parametrize("wrapper, complaint", [
    ('"$0" "$@"; [ $HOLDFAST_RANK = 0 ] || "$0" "$@" | cat', "not every rank runs"),
    ('(sleep 0.3; "$0" "$@") &', "in the background")])
def test_a_program_that_cannot_join_fails_the_job(wrapper, complaint):
    job = worker.run("-n 2", "init finalize", wrapper)
    assert job.status == 1 and complaint in job.stderr, job


def test_a_user_signal_spares_a_wrapper_that_does_not_catch_it():
    steps = f"init catch={signal.SIGUSR1:d} say=ready signalled finalize say=done"
    with worker.start("-n 2", steps, "tee") as job:
        job.wait_for_output("ready", 2)
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait().status == 0 and job.stdout.count("done") == 2, job


@pytest.mark.parametrize("wrapper", [
    'exec "$0" "$@" > >(sleep 0.5; cat >late; echo last)',
    'setsid sh -c "sleep 0.5; echo whole >late; echo last" & exec "$0" "$@" >/dev/null',
])
@pytest.mark.parametrize("spread", ["", "--virtual-nodes 2"])
def test_what_a_rank_leaves_running_may_finish(spread, wrapper, tmp_path):
    job = worker.run(f"-n 2 {spread}", "init finalize say=whole", wrapper, cwd=tmp_path)
    assert job.status == 0 and (tmp_path / "late").read_text().startswith("whole"), job
    assert job.stdout == "last\n" * 2, job


@pytest.mark.parametrize("helper", ["sleep 600", "setsid sleep 600"])
def test_it_is_killed_when_the_grace_period_has_passed(helper):
    job = worker.run("-n 1 --grace 0.5", "init finalize", f'{helper} & exec "$0" "$@"')
    assert job.status == 0 and "killed the processes that ranks left running" in job.stderr, job


def test_it_is_killed_at_once_when_the_job_fails():
    job = jobs.mpiexec("-n", 2, "--grace", "1h", "bash", "-c", 'sleep 600 & exec "$0" "$@"', worker.PROGRAM,
                       "init", "0:raise=9", "barrier", limit_s=30)
    assert job.status == 137, job
