"""What any daemon can say of a job, whichever others have been lost or restarted."""

import signal

import pytest

from support import control, jobs
from support.standing import Cluster
from support.submitting import IDLE, WHERE, ask, detach, run, start, wait_for_log

UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


def restart(cluster, daemon):
    others = [other for other in cluster.daemons if other is not daemon]
    downs = [other.log.count(f"node {daemon.name} is down") for other in others]
    daemon.stop()
    for other, count in zip(others, downs):
        other.wait_for(f"node {daemon.name} is down", count + 1)
    daemon.start()
    cluster.wait_until_formed()


def test_status_output_and_events_outlive_every_daemon(tmp_path):
    with Cluster(3, slots=3) as cluster:
        fine = detach(cluster[1], "--ppn", 1, "sh", "-c", f"{WHERE}; exit 0")
        failed = detach(cluster[2], "-n", 1, "sh", "-c", "echo last words >&2; kill -TERM $$")
        assert [ask(cluster[0], "wait", job) for job in (fine, failed)] == [0, 143]
        broken = detach(cluster[0], "--ppn", 1, *IDLE)
        going = detach(cluster[0], "--host", "node0,node1,node2", "-n", 1, "--on-failure", "restart", "sh", "-c",
                       f"echo run $HOLDFAST_RESTARTS on $HOLDFAST_NODE; {UNTIL_GO}", cwd=tmp_path)
        wait_for_log(cluster[1], going, "run 0")
        restart(cluster, cluster[0])
        wait_for_log(cluster[0], going, "run 1")

        def record(daemon):
            return [(ask(daemon, "wait", job), ask(daemon, "logs", job),
                     [text for _, text in ask(daemon, "events", job)]) for job in (fine, failed, broken)]

        before = record(cluster[1])
        assert sorted(before[0][1].splitlines()) == ["0 node0", "1 node1", "2 node2"] and not before[0][2]
        assert before[1][1].startswith("last words\n[rank 0 on node0 was killed by signal 15")
        assert before[2][0] == 137 and "node node0 was lost with rank 0" in before[2][2][0]
        restart(cluster, cluster[2])
        restart(cluster, cluster[1])
        wait_for_log(cluster[2], going, "run 2")
        (tmp_path / "go").touch()
        for daemon in cluster.daemons:
            assert record(daemon) == before
            assert [line for line in ask(daemon, "logs", going, follow=True).splitlines() if line[0] != "["] == [
                "run 0 on node0", "run 1 on node1", "run 2 on node0"]
            assert ask(daemon, "wait", going) == 0
            events = ask(daemon, "events")
            assert [time for time, _ in events] == sorted(time for time, _ in events)
            texts = " ".join(text for _, text in events)
            assert texts.count(" is down") == 3 and texts.count("the job restarted") == 2, events


def test_a_job_outlives_the_node_that_submitted_it(network, tmp_path):
    script = f"echo $HOLDFAST_JOB; echo early on $HOLDFAST_NODE; {UNTIL_GO}; cat; seq 200000"
    with Cluster(3, network, node_timeout=1.5) as cluster, \
            start(cluster[0], "--host", "host0,host1", "--on-failure", "continue", "sh", "-c", script, cwd=tmp_path,
                  stdin=-1) as attached:
        attached.wait_for_output("early", 2)
        job = int(attached.stdout.split()[0], 16)
        wait_for_log(cluster[2], job, "early", 2)
        network.power_off(0)
        (tmp_path / "go").touch()
        log = ask(cluster[2], "logs", job, follow=True)
        assert ask(cluster[1], "wait", job) == 0 and "early on host0" in log and "node host0 was lost" in log
        assert [int(line) for line in log.splitlines() if line.isdigit() and len(line) < 8] == list(range(1, 200001))
        assert "\n".join(map(str, range(1, 200001))) in (tmp_path / f"holdfast-{job:x}.log").read_text()
        assert run(cluster[1], "-n", 8, "true").status == 0


@pytest.fixture(scope="module")
def cluster():
    with Cluster(3) as made:
        yield made


def test_mpiexec_goes_on_when_its_daemon_is_back(cluster, tmp_path):
    script = f"echo one; {UNTIL_GO}; echo two; exit 5"
    with start(cluster[2], "--host", "node1", "sh", "-c", script, cwd=tmp_path) as job:
        job.wait_for_output("one")
        cluster[2].stop()
        (tmp_path / "go").touch()
        cluster[2].start()
        assert (job.wait().status, job.stdout) == (5, "one\ntwo\n"), job
    cluster.wait_until_formed()


def test_the_end_of_a_flood_is_kept(cluster):
    job = detach(cluster[0], "-n", 1, "sh", "-c", "yes 0123456789abcde | head -c 40000000; echo the end")
    assert ask(cluster[2], "wait", job) == 0
    log = ask(cluster[2], "logs", job)
    assert log.startswith("[only the last 4 MiB") and log.endswith("abcde\nthe end\n") and 4e6 < len(log) < 4.5e6


def test_one_rank_or_the_job_is_signalled_from_any_node(cluster):
    script = "trap 'echo $HOLDFAST_RANK got it' USR1; echo ready $HOLDFAST_JOB; while :; do sleep 1000 & wait; done"
    with start(cluster[0], "--ppn", 1, "sh", "-c", script) as attached:
        attached.wait_for_output("ready", 3)
        job = int(attached.stdout.split()[1], 16)
        ask(cluster[1], "signal", job, signal.SIGUSR1, rank=2)
        attached.wait_for_output("2 got it")
        for arguments, cause in ((signal.SIGUSR1, 3), "no rank 3"), ((99,), "no signal 99"):
            with pytest.raises(control.Refused, match=cause):
                ask(cluster[1], "signal", job, *arguments)
        assert ask(cluster[2], "cancel", job) == attached.wait().status == 137
        assert attached.stdout.count("got it") == 1 and "cancelled it" in attached.stderr, attached


def test_a_job_whose_mpiexec_is_killed_is_cancelled():
    script = "echo $HOLDFAST_JOB; sleep 1000"
    with Cluster(1, node_timeout=0.5) as cluster, start(cluster[0], "sh", "-c", script) as job:
        job.wait_for_output("\n", 4)
        job.process.kill()
        assert ask(cluster[0], "wait", int(job.stdout.split()[0], 16)) == 129
        job.wait_until_gone()


def test_old_jobs_are_forgotten_everywhere():
    with Cluster(2) as cluster:
        # Records of nearly 4 MiB each, of which the cluster keeps 32.
        program = {1: ["true"], 2: ["LARGE=" + "x" * 4000000], 4: 1}
        ids = []
        for _ in range(9):
            [(_, accepted)] = ask(cluster[1], "ask", "submit", {1: program, 20: 1, 60: "/dev/null"}, "accepted")
            ids.append(accepted[1])
            assert ask(cluster[1], "wait", ids[-1]) == 126
        jobs.wait_until(lambda: not ask(cluster[1], "has", ids[0]), "the first job to be forgotten")
        restart(cluster, cluster[0])
        assert ask(cluster[0], "wait", ids[-1]) == 126 and ask(cluster[0], "has", ids[3])
        assert not ask(cluster[0], "has", ids[0])


def test_a_record_outlives_restarts_that_follow_each_other_at_once():
    with Cluster(3, node_timeout=3) as cluster:
        job = detach(cluster[0], "-n", 1, "sh", "-c", "exit 7")
        for _ in range(3):
            assert ask(cluster[2], "wait", job) == 7
            for daemon in cluster.daemons:
                daemon.stop().start().wait_until_running()
        assert ask(cluster[2], "wait", job) == 7
