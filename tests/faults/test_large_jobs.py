"""On more than 16 nodes, a job's output and its ranks' ends travel along the daemons' tree. Node 1 is the parent of
nodes 9 to 16 there, so its loss cuts their paths."""

import collections

from support import jobs

NODES = 20
HEAT = jobs.BUILD / "examples/heat"
LINES = 20000


def run_large(*arguments):
    return jobs.mpiexec("-n", NODES, "--virtual-nodes", NODES, "--node-timeout", 20, *arguments)


def test_each_line_comes_once_and_in_order_when_an_inner_node_is_lost():
    script = f"""seq -f "$HOLDFAST_RANK %g" 1 {LINES // 2}
                 if [ $HOLDFAST_RANK = 1 ]; then kill -9 $PPID; exec sleep 100; fi
                 seq -f "$HOLDFAST_RANK %g" {LINES // 2 + 1} {LINES}"""
    job = run_large("--on-failure", "continue", "sh", "-c", script)
    assert job.status == 0 and "was lost with rank 1" in job.stderr, job.stderr
    numbers = collections.defaultdict(list)
    for line in job.stdout.splitlines():
        rank, _, number = line.partition(" ")
        numbers[rank].append(number)
    expected = [str(number) for number in range(1, LINES + 1)]
    assert [rank for rank in range(NODES) if rank != 1 and numbers[str(rank)] != expected] == []


def test_a_restart_waits_for_every_rank_and_the_status_comes_from_a_leaf():
    script = f"""if [ $HOLDFAST_RESTARTS = 0 ]; then
                     if [ $HOLDFAST_RANK = 1 ]; then kill -9 $PPID; fi
                     exec sleep 100
                 fi
                 echo $HOLDFAST_RANK
                 exit $((HOLDFAST_RANK == {NODES - 1} ? 7 : 0))"""
    job = run_large("--on-failure", "restart", "sh", "-c", script)
    assert job.status == 7 and sorted(map(int, job.stdout.split())) == [*range(NODES)], job


def test_survivors_revoke_agree_and_finalize():
    undisturbed = jobs.mpiexec("-n", 1, HEAT, 80, 600)
    job = run_large("--on-failure", "continue", "--inject", "node=1@2s", HEAT, 80, 600, 4)
    assert job.status == 0 and "was lost with rank 1" in job.stderr, job
    assert job.stdout.split()[-1] == undisturbed.stdout.split()[-1], job
