"""MPI_Finalize waits for its world, waits on a rank that has entered it fail, and a rank's work goes on after it."""

import os
import signal

import pytest

from support import worker
from support.worker import RESTART

SPREADS = ["", "--virtual-nodes 3"]


@pytest.mark.parametrize("spread", SPREADS)
def test_finalize_waits_for_the_other_ranks(spread, tmp_path):
    job = worker.run(f"-n 3 {spread}", "init 1:sleep=300 2:sleep=100 write finalize 0:count", cwd=tmp_path)
    assert job.status == 0 and job.stdout == "3 parts\n", job


@pytest.mark.parametrize("spread", SPREADS)
def test_finalize_does_not_wait_for_the_dead(spread, tmp_path):
    job = worker.run(f"-n 3 {spread} --on-failure continue", "init 1:sleep=100 1:raise=9 write finalize 0:count",
                     cwd=tmp_path)
    assert job.status == 0 and job.stdout == "2 parts\n", job


@pytest.mark.parametrize("policy", ["abort", "restart"])
def test_no_rank_gets_past_finalize_in_a_run_that_failed(policy):
    job = worker.run(f"-n 3 --on-failure {policy}", "init 1st:1:sleep=100 1st:1:raise=9 finalize 1st:say=past")
    assert job.status == (137 if policy == "abort" else 0) and not job.stdout, job


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("how", "recv probe allreduce window test waitany waitall any anyprobe".split())
def test_a_wait_for_a_rank_that_has_finalized_fails(how, spread):
    waiters = "0:" if how.startswith("any") else ""
    job = worker.run(f"-n 3 {spread}", f"init barrier 2:finalize 2:exit=0 {waiters}wait={how} finalize", limit_s=30)
    assert job.status and "rank 2 on" in job.stderr and "finalized MPI while" in job.stderr, job


def test_a_program_that_ignores_that_error_does_not_exit_0():
    job = worker.run("-n 2", "init return_errors 0:wait=recv finalize")
    assert job.status == 1 and "finalized MPI while rank 0 was waiting" in job.stderr, job


@pytest.mark.parametrize("spread", SPREADS)
def test_a_receive_that_is_only_posted_is_left_alone(spread):
    job = worker.run(f"-n 3 {spread}", "init 0:serve 2:sleep=2000 2:send=0 finalize")
    assert job.status == 0 and job.stdout == "served rank 2\n" and not job.stderr, job


@pytest.mark.parametrize("spread", SPREADS)
def test_a_send_that_was_never_waited_for_still_arrives(spread):
    job = worker.run(f"-n 3 {spread}", "init 1:isend_long=0 0:sleep=200 0:recv=1 finalize", limit_s=30)
    assert job.status == 0 and not job.stderr, job


@pytest.mark.parametrize("policy, status, parts", [("abort", 137, 2), ("restart", 0, 3), ("continue", 0, 2)])
@pytest.mark.parametrize("victim", ["rank", "node"])
def test_a_loss_after_finalize(victim, policy, status, parts, tmp_path):
    steps = "init finalize say=writing 1st:1:await=never write"
    with worker.start(f"-n 3 --virtual-nodes 3 --on-failure {policy}", steps, cwd=tmp_path) as job:
        os.kill(worker.said(job, "writing", 3)[1][victim == "node"], signal.SIGKILL)
        assert job.wait().status == status and len([*tmp_path.glob("part.*")]) == parts, job
    assert "node1 was" in job.stderr and len(job.stderr.splitlines()) == 1, job


@pytest.mark.parametrize("spread", SPREADS)
def test_a_forked_child_that_finalizes_does_not_speak_for_its_rank(spread):
    job = worker.run(f"-n 2 {spread} {RESTART}", "init 1:fork 1st:1:raise=9 barrier finalize", limit_s=30)
    assert job.status == 0 and job.stdout == "child's status 0\n" * 2 and "restart 1" in job.stderr, job


@pytest.mark.parametrize("wrapper", [None, "tee"])
def test_main_may_end_with_pthread_exit(wrapper):
    job = worker.run("-n 2 --virtual-nodes 2", "init barrier finalize pthread_exit", wrapper, limit_s=30)
    assert job.status == 0 and not job.stderr, job


@pytest.mark.parametrize("call, status", [("send", 1), ("abort", 7)])
def test_a_forked_child_cannot_send_or_abort_for_its_rank(call, status):
    job = worker.run("-n 2", f"init 1:send=0 0:recv=1 barrier 1:fork={call} 1:send=0 0:recv=1 barrier finalize")
    assert job.status == 0 and job.stdout == f"child's status {status}\n", job
