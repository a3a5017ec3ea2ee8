"""Four hosts with two ranks each meet a fault. Exactly one side must finish, with the right answer."""

import os
import re
import time

import pytest

from support import hosts, jobs
from support.workload import NODE_TIMEOUT_S, HostJob, finishers, ranks_on, repeated

pytestmark = repeated("HOST_RUNS", 1)


@pytest.fixture
def job(network, tmp_path, run):
    with HostJob(network, tmp_path) as started:
        yield started


def lost_nodes(text):
    return sorted(re.findall(r"node (\w+) was lost", text))


def test_one_host_is_killed(network, job):
    network.kill(2)
    job.wait_for_size(6)
    assert job.conclude_attached() == ranks_on(0, 1, 3), job
    assert re.search(r"node host2 was lost with ranks 4-5: .*; the job continues", job.stderr), job


def test_two_hosts_are_killed_in_turn(network, job):
    network.kill(1)
    job.wait_for_size(6)
    network.kill(3)
    job.wait_for_size(4)
    assert job.conclude_attached() == ranks_on(0, 2), job


def test_three_hosts_are_killed_at_once(network, job):
    network.kill(1, 2, 3)
    job.wait_for_size(2)
    assert job.conclude_attached() == ranks_on(0), job
    assert lost_nodes(job.stderr) == ["host1", "host2", "host3"], job


def test_the_launchers_host_is_killed(network, job):
    network.kill(0)
    assert job.conclude_in_log() == ranks_on(1, 2, 3), job


def test_power_off(network, job):
    network.power_off(1)
    job.wait_for_size(6)
    assert job.conclude_attached() == ranks_on(0, 2, 3), job
    assert lost_nodes(job.stderr) == ["host1"], job


def test_power_off_of_the_launchers_host(network, job):
    network.power_off(0)
    assert job.conclude_in_log() == ranks_on(1, 2, 3), job
    assert lost_nodes(job.log()) == ["host0"]


def test_a_frozen_host_thaws_after_its_eviction(network, job):
    network.freeze(3)
    job.wait_for_size(6)
    network.thaw(3)
    job.wait_until_empty(3)
    assert job.conclude_attached() == ranks_on(0, 1, 2), job


def test_a_frozen_host_thaws_after_the_end(network, job):
    network.freeze(2)
    job.tell_to_finish()
    job.wait().wait_until_empty(0, 1, 3)
    network.thaw(2)
    assert job.conclude_attached() == ranks_on(0, 1, 3), job


SPLITS = pytest.mark.parametrize("winners, losers", [((0, 1, 3), (2,)), ((0, 2), (1, 3))], ids=["3|1", "2|2"])


@SPLITS
def test_a_partition_heals_before_the_end(network, job, winners, losers):
    network.partition(winners, losers)
    job.wait_for_size(len(ranks_on(*winners)))
    assert all(hosts.is_stopped(job.pids[rank]) for rank in ranks_on(*losers)), job
    network.heal()
    job.wait_until_empty(*losers)
    assert job.conclude_attached() == ranks_on(*winners), job


@SPLITS
def test_a_partition_heals_after_the_end(network, job, winners, losers):
    network.partition(winners, losers)
    job.tell_to_finish()
    job.wait().wait_until_empty(*winners)
    network.heal()
    assert job.conclude_attached() == ranks_on(*winners), job


def test_the_launchers_host_is_cut_off_and_returns(network, job):
    network.partition([0], [1, 2, 3])
    jobs.wait_until(lambda: "runs among 6" in job.log(), f"the log to begin: {job}", 30)
    network.heal()
    jobs.wait_until(lambda: job.logs()[0].name in job.stderr, f"mpiexec to name the log: {job}", 30)
    assert job.conclude() == ranks_on(1, 2, 3) == finishers(job.log() + job.stdout) and job.status == 0, job


def test_the_launchers_host_is_cut_off_until_after_the_end(network, job):
    network.partition([0], [1, 2, 3])
    job.tell_to_finish()
    jobs.wait_until(lambda: "exit status" in job.log(), f"the log's end: {job}", 30)
    network.heal()
    assert job.conclude_in_log() == ranks_on(1, 2, 3), job


def test_a_cut_off_host_gives_up_at_the_pause_limit(network, tmp_path, run):
    with HostJob(network, tmp_path, "--pause-limit", NODE_TIMEOUT_S) as job:
        network.partition([0, 1, 2], [3])
        job.wait_until_empty(3)
        assert job.conclude_attached() == ranks_on(0, 1, 2), job


@pytest.mark.parametrize("links", [[(2, 0), (2, 1), (2, 3)], [(0, 2), (1, 2), (3, 2)]], ids=["mute", "deaf"])
def test_one_way_loss(network, job, links):
    network.lose(links)
    job.wait_for_size(6)
    network.heal()
    assert job.conclude_attached() == ranks_on(0, 1, 3), job


def test_every_host_is_cut_off_for_three_timeouts(network, job):
    network.partition([0], [1], [2], [3])
    time.sleep(3 * NODE_TIMEOUT_S)
    jobs.wait_until(lambda: all(map(hosts.is_stopped, job.pids.values())), f"every rank to be paused: {job}", 30)
    network.heal()
    assert job.conclude_attached() == ranks_on(0, 1, 2, 3), job
    assert re.fullmatch(r"(mpiexec: .*paused.*\nmpiexec: .*resume\n)+", job.stderr), job


def test_a_single_link_breaks(network, job):
    """Either end may lose its node or some of its ranks, but the others lose nothing."""
    network.break_link(1, 2)
    # A job that is told to finish at once may never need the link again.
    jobs.wait_until(lambda: re.search(r"runs among [1-7]\n", job.stdout), f"the job to shrink: {job}")
    job.tell_to_finish()
    job.wait_for_output("answer")
    network.heal()
    assert set(ranks_on(0, 3)) < set(job.conclude_attached()) < set(ranks_on(0, 1, 2, 3)), job


@pytest.mark.skipif(os.environ.get("HOLDFAST_NETWORK") in ("ucx", "ofi"), reason="a fabric's stream goes on over TCP")
@pytest.mark.parametrize("fault", ["reset_connection", "swallow_connection"])
def test_a_broken_data_connection_costs_one_of_its_ends(network, job, fault):
    """Rank 3 on host1 sends to rank 4 on host2 in every round."""
    for port in network.connections(2, job.pids[4], peer=1):
        getattr(network, fault)(2, port, peer=1)
    jobs.wait_until(lambda: re.search(r"runs among [1-7]", job.stdout), f"a verdict: {job}", 30)
    lost = set(range(job.size)) - set(job.conclude_attached())
    assert lost and (lost == {4} or lost <= set(ranks_on(1))), job
    assert "connection with rank" in job.stderr and not lost_nodes(job.stderr), job


def test_hosts_share_the_address_of_a_container_bridge(network, tmp_path, run):
    for host in network.hosts:
        network.configure(host, "link add docker0 up type bridge", "address add 198.51.100.1/24 dev docker0")
    with HostJob(network, tmp_path) as job:
        assert job.conclude_attached() == ranks_on(0, 1, 2, 3), job
        assert not job.stderr, job
