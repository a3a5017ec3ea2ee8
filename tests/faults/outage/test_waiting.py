"""Under `abort`, and with the default node timeout, a silent host is waited for. OUTAGE_SECONDS lengthens outages."""

import contextlib
import os
import re
import signal
import time

import pytest

from support import holdfast, jobs, standing, workload

OUTAGE_S = float(os.environ.get("OUTAGE_SECONDS", 0))
BYSTANDER = jobs.program("faults/outage/bystander")
WORK = [workload.PROGRAM, "until=stop", "pause=20000"]
# Well short of the default pause limit.
PROMPTLY_S = 60


def wait_for_error(job, text, count=1):
    jobs.wait_until(lambda: job.status is not None or job.stderr.count(text) >= count, lambda: f"'{text}': {job}")
    assert job.stderr.count(text) >= count, job


def finish(job, folder, ranks):
    (folder / "stop").touch()
    assert job.wait().status == 0 and workload.finishers(job.stdout) == list(range(ranks)), job


@contextlib.contextmanager
def running(command, folder, ranks, **options):
    with jobs.Job(command, cwd=folder, **options) as job:
        job.wait_for_output("runs among", ranks)
        yield job


def private(network, folder, *options):
    return running(network.mpiexec(jobs.MPIEXEC, "-n", 8, *options, *WORK), folder, 8)


def cut_off(network, *hosts):
    network.partition(hosts, set(network.hosts) - set(hosts))


@pytest.mark.parametrize("hosts", [(2,), (1, 3)], ids=["one", "two"])
def test_cut_off_hosts_are_waited_for(network, tmp_path, hosts):
    with private(network, tmp_path) as job:
        cut_off(network, *hosts)
        wait_for_error(job, "is silent; waiting up to 600 s", len(hosts))
        time.sleep(OUTAGE_S)
        network.heal()
        finish(job, tmp_path, 8)
        for said in "is silent", "answers again":
            assert sorted(re.findall(rf"node host(\d) {said}", job.stderr)) == list(map(str, hosts)), job


def test_a_frozen_host_is_waited_for(network, tmp_path):
    with private(network, tmp_path) as job:
        network.freeze(1)
        wait_for_error(job, "node host1 is silent")
        time.sleep(OUTAGE_S)
        network.thaw(1)
        finish(job, tmp_path, 8)


def test_the_launchers_host_is_waited_for(network, tmp_path):
    with private(network, tmp_path) as job:
        cut_off(network, 0)
        wait_for_error(job, "paused")
        client = holdfast.Client(network.command(1))
        jobs.wait_until(lambda: "host0 is silent" in client.run("events").stdout, "the others to notice")
        time.sleep(OUTAGE_S)
        network.heal()
        finish(job, tmp_path, 8)
        assert not list(tmp_path.glob("holdfast-*.log")), job


def test_a_broken_link_between_two_daemons_is_waited_for(network, tmp_path):
    with private(network, tmp_path) as job:
        network.break_link(0, 2)
        wait_for_error(job, "is silent")
        time.sleep(OUTAGE_S or 1)
        assert "answers again" not in job.stderr, job
        network.heal()
        finish(job, tmp_path, 8)


def test_a_connection_that_loses_everything_is_waited_for(network, tmp_path):
    with private(network, tmp_path) as job:
        network.break_link(1, 2)
        wait_for_error(job, "waiting up to 600 s")
        time.sleep(OUTAGE_S)
        network.heal()
        finish(job, tmp_path, 8)


def test_the_wait_ends_at_the_pause_limit(network, tmp_path):
    with private(network, tmp_path, "--pause-limit", 4) as job:
        network.power_off(3)
        assert job.wait(PROMPTLY_S).status and "node host3 was lost" in job.stderr, job
        assert "waiting up to 4 s" in job.stderr, job


def test_a_chosen_node_timeout_holds(network, tmp_path):
    with private(network, tmp_path, "--node-timeout", workload.NODE_TIMEOUT_S) as job:
        network.power_off(3)
        assert job.wait(PROMPTLY_S).status and "node host3 was lost" in job.stderr, job
        assert "waiting" not in job.stderr, job


@pytest.mark.parametrize("end", ["reboot", "kill", "cancel"])
def test_the_wait_ends_when_it_has_no_point(network, tmp_path, end):
    with private(network, tmp_path) as job:
        (network.power_off if end == "reboot" else network.freeze)(2)
        wait_for_error(job, "node host2 is silent")
        if end == "reboot":
            network.power_on(2)
        elif end == "kill":
            network.kill(2)
        else:
            job.process.send_signal(signal.SIGINT)
        assert job.wait(PROMPTLY_S).status, job
        assert end == "cancel" or "node host2 was lost with ranks 4-5: its daemon died" in job.stderr, job


@pytest.fixture
def cluster(network):
    with standing.Cluster(4, network, slots=8, node_timeout=None) as made:
        yield made


def submit(daemon, folder, hosts, *options):
    command = daemon.command(jobs.MPIEXEC, "-n", len(hosts), "--host", ",".join(hosts), *options, *WORK)
    return running(command, folder, len(hosts), env=daemon.env)


def oldest_of(cluster):
    """The first node that the record of events has joining."""
    events = holdfast.Client(cluster[0].command(), cluster[0].socket).text("events")
    return cluster[int(re.findall(r"node host(\d) joined", events)[0])]


@pytest.mark.parametrize("oldest", [True, False], ids=["oldest", "other"])
def test_other_jobs_go_on_while_a_node_is_waited_for(network, cluster, tmp_path, oldest):
    away = cluster[(oldest_of(cluster).index + (not oldest)) % 4]
    home, other, spare = (daemon for daemon in cluster.daemons if daemon is not away)
    with submit(home, tmp_path, [home.name, away.name]) as job:
        cut_off(network, away.index)
        wait_for_error(job, f"node {away.name} is silent")
        home.wait_for(f"node {away.name} is silent")
        command = other.command(jobs.MPIEXEC, "-n", 1, "--on-failure", "restart", BYSTANDER, "enough")
        with jobs.Job(command, env=other.env, cwd=tmp_path) as bystander:
            bystander.wait_for_output("round", 2)
            spare.stop().start().wait_until_running()
            (tmp_path / "enough").touch()
            assert bystander.wait().status == 0, bystander
        time.sleep(OUTAGE_S)
        network.heal()
        finish(job, tmp_path, 2)
    assert away.log.count(standing.RUNNING) == 1, away.job
    listed = holdfast.Client(away.command(), away.socket).text("jobs")
    assert "bystander" in listed and listed.count("workload") == 1, listed
    assert jobs.run(*away.command(jobs.MPIEXEC, "-n", 32, "true"), env=away.env).status == 0


def test_a_node_is_evicted_if_that_lets_a_job_go_on(network, cluster, tmp_path):
    hosts = network.names[:3]
    with submit(cluster[0], tmp_path, hosts) as ending, \
            submit(cluster[0], tmp_path, hosts, "--on-failure", "continue") as continuing:
        cut_off(network, 2)
        continuing.wait_for_output("runs among 2", 2)
        finish(continuing, tmp_path, 2)
        assert ending.wait().status and "node host2 was lost" in ending.stderr, ending


def test_a_node_without_ranks_is_evicted(network, cluster, tmp_path):
    with submit(cluster[0], tmp_path, network.names[:3]) as job:
        cut_off(network, 3)
        cluster[0].wait_for("node host3 is down")
        finish(job, tmp_path, 3)
        assert not job.stderr, job


def test_an_administrator_ends_the_wait(network, cluster, tmp_path):
    with submit(cluster[0], tmp_path, network.names[:3]) as job:
        network.power_off(2)
        wait_for_error(job, "node host2 is silent")
        holdfast.Client(cluster[1].command(), cluster[1].socket).text("evict", "host2")
        assert job.wait(PROMPTLY_S).status and "an administrator evicted it" in job.stderr, job
