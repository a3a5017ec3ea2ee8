"""UCX's own view of the network may be wrong. A stream then stays on TCP."""

import pytest

from support import hosts, jobs


def check_ring_runs(network, **settings):
    command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "-H", "host0,host1", jobs.BUILD / "examples/ring_checkpoint", 50, 0]
    # UCX keeps pointers where the leak checker does not look.
    environment = {"HOLDFAST_NETWORK": "ucx", "LSAN_OPTIONS": "detect_leaks=0", **settings}
    job = jobs.run(*network.command(0, *command), env=environment, limit_s=60)
    assert job.status == 0 and "answer" in job.stdout and not job.stderr, job


@pytest.mark.parametrize("devices", ["all", "docker0"])
def test_hosts_share_the_address_of_a_bridge(devices, network):
    for host in 0, 1:
        network.configure(host, "link add docker0 up type bridge", "address add 172.17.0.1/16 dev docker0",
                          "link add inner up master docker0 type veth peer name container", "link set container up")
    check_ring_runs(network, UCX_NET_DEVICES=devices)


def test_a_firewall_drops_what_goes_to_ucx(network):
    wall = "table inet wall { chain input { type filter hook input priority 0; tcp dport 20000-20100 drop; }; }"
    for host in 0, 1:
        hosts.run_tool(network.command(host, "nft", "-f", "-"), wall)
    check_ring_runs(network, UCX_TCP_PORT_RANGE="20000-20100")
