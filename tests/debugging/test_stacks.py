"""holdfast stacks."""

import os
import signal

from support import holdfast, hosts, jobs, sources

WAITER = jobs.program("debugging/waiter")
DOZE, BARRIER = (sources.place("debugging/waiter", mark) for mark in ("doze", "barrier"))


def test_equal_stacks_are_merged_and_the_job_goes_on(network, tmp_path):
    client = holdfast.Client(network.command(0))
    command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", "host0:3,host1:3", "-n", 6, WAITER, tmp_path / "go"]

    def is_settled(stacks):
        return [(each["ranks"], each["main"]) for each in stacks] == [("0,2-5", True), ("1", True), ("0", False)] and \
            all(f"doze at {DOZE}" in each["frames"] for each in stacks[1:])

    with jobs.Job(network.command(0, *command)) as job:
        job.wait_for_output("ready", 6)
        assert client.until(is_settled, "stacks")[0]["frames"] == ["MPI_Barrier", f"main at {BARRIER}"]
        assert f"ranks 0,2-5\n    MPI_Barrier\n    main at {BARRIER}\nrank 1\n" in client.text("stacks")
        stopped = client.json("ranks")[3]["pid"]
        os.kill(stopped, signal.SIGSTOP)
        client.until(lambda ranks: ranks[3]["state"] == "stopped", "ranks")
        answer = client.run("stacks")
        assert "ranks 0,2,4-5\n" in answer.stdout and "no stack came from rank 3:" in answer.stderr, answer
        os.kill(stopped, signal.SIGCONT)
        (tmp_path / "go").touch()
        assert job.wait().status == 0 and job.stdout.count("finished") == 6, job
