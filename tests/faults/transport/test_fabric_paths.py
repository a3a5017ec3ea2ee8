"""Which network a job takes, and what it does when a fabric does not reach its peers or stops working."""

import re

import pytest

from support import hosts, jobs, unchanged

TRIPS = jobs.program("faults/transport/long_trips")
AS_WITH_A_CARD = {"HOLDFAST_RDMA": "yes", "HOLDFAST_NETWORK": "auto"}
PORTS = {"UCX_TCP_PORT_RANGE": "20000-20100", "FI_TCP_PORT_LOW_RANGE": "20000", "FI_TCP_PORT_HIGH_RANGE": "20100"}
TWO_NODES = ["-n", 2, "--virtual-nodes", 2]


def on_two_hosts(network, *words):
    return network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "-H", "host0,host1", *words)


def wall_off_fabric(network, verdict):
    rules = "".join(f"tcp {end} 20000-20100 {verdict}; " for end in ("dport", "sport"))
    for host in 0, 1:
        hosts.run_tool(network.command(host, "nft", "-f", "-"),
                       f"table inet wall {{ chain input {{ type filter hook input priority 0; {rules}}}; }}")


def check_fell_back(job, cause):
    assert job.status == 0 and job.stdout.count("finished") == 2, job
    assert re.fullmatch(f"mpiexec: .*falling back to TCP, .*{cause}.*\n", job.stderr), job


@pytest.mark.parametrize("env, name", [({"HOLDFAST_NETWORK": "tcp"}, "TCP"), (AS_WITH_A_CARD, "UCX 1"),
                                       ({"HOLDFAST_NETWORK": "ofi"}, "libfabric's tcp")])
def test_each_node_says_what_it_chose(env, name):
    job = jobs.mpiexec("-v", *TWO_NODES, TRIPS, env=env)
    assert job.status == 0 and sorted(re.findall(f"from (node.) over {name}", job.stderr)) == ["node0", "node1"], job


def test_a_fabric_that_does_not_start_is_named_once():
    # libfabric leaks a few bytes when it is unloaded.
    broken = {"UCX_TLS": "none-such", "FI_PROVIDER": "none-such", "LSAN_OPTIONS": "detect_leaks=0"}
    check_fell_back(jobs.mpiexec(*TWO_NODES, TRIPS, env={**AS_WITH_A_CARD, **broken}), "UCX does not start")
    job = jobs.mpiexec(*TWO_NODES, TRIPS, env={"HOLDFAST_NETWORK": "ofi", **broken})
    assert job.status and "libfabric has no provider" in job.stderr, job


@pytest.mark.parametrize("other", ["tcp", "ofi"])
def test_a_rank_with_another_network_is_named(other):
    def run(**env):
        return jobs.mpiexec("--virtual-nodes", 2, "-n", 1, TRIPS, ":", "-n", 1, "-env", "HOLDFAST_NETWORK", other,
                            TRIPS, env=env)

    if other == "tcp":
        check_fell_back(run(**AS_WITH_A_CARD), "UCX does not reach rank 1 from node0: that rank uses another network")
    job = run(HOLDFAST_NETWORK="ucx")
    assert job.status and re.search("HOLDFAST_NETWORK is .*, but .* uses another network", job.stderr), job


def test_hosts_share_the_address_of_a_bridge(network):
    """UCX finds the devices in /sys."""
    for host in 0, 1:
        network.configure(host, "link add docker0 up type veth peer name container", "link set container up",
                          "address add 172.17.0.1/16 dev docker0")
    wrapper = ["unshare", "--mount", "sh", "-ec", 'mount -t sysfs none /sys; UCX_NET_DEVICES=docker0 exec "$0"']
    check_fell_back(jobs.run(*on_two_hosts(network, *wrapper, TRIPS), env=AS_WITH_A_CARD), "UCX does not reach")


def test_a_job_that_was_told_its_network_fails_behind_a_firewall(network):
    wall_off_fabric(network, "drop")
    job = jobs.run(*on_two_hosts(network, TRIPS), env={"HOLDFAST_NETWORK": "ofi", **PORTS})
    assert job.status and "HOLDFAST_NETWORK is ofi, but libfabric does not reach rank" in job.stderr, job


def connections_of(job, network):
    """The local ports of the connections between the two ranks, at the first host."""
    ranks = unchanged.processes_of(job, "long_trips")
    rows = [hosts.run_tool(network.command(host, "ss", "-Htnp")).splitlines() for host in (0, 1)]
    ends = [{tuple(row.split()[3:5]) for row in each if any(f"pid={pid}," in row for pid in ranks)} for each in rows]
    return [[int(end.rpartition(":")[2]) for end in pair] for pair in ends[0]]


def is_on_fabric_alone(job, network):
    pairs = connections_of(job, network)
    return pairs and all(any(20000 <= port <= 20100 for port in pair) for pair in pairs)


@pytest.mark.parametrize("verdict", ["drop", "reject with tcp reset"], ids=["silent", "reset"])
def test_a_pair_closes_its_tcp_connection_and_returns_to_tcp_when_the_fabric_fails(verdict, network, tmp_path):
    wrapper = ["unshare", "--mount", "sh", "-ec", 'mount -t sysfs none /sys; exec "$0" "$1"']
    with jobs.Job(on_two_hosts(network, *wrapper, TRIPS, tmp_path / "stop"), env={**AS_WITH_A_CARD, **PORTS}) as job:
        jobs.wait_until(lambda: job.status is not None or is_on_fabric_alone(job, network), job.__repr__)
        wall_off_fabric(network, verdict)
        jobs.wait_until(lambda: job.status is not None or job.stderr, "the warning")
        (tmp_path / "stop").touch()
        check_fell_back(job.wait(), "UCX does not reach")
