"""UCX's own view of the network may be wrong. A stream then stays on TCP."""

import pytest

from support import hosts, jobs


def check_trips(network, *wrapper, **settings):
    command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "-H", "host0,host1", *wrapper,
               jobs.program("faults/transport/long_trips")]
    job = jobs.run(*network.command(0, *command), env={"HOLDFAST_NETWORK": "ucx", **settings}, limit_s=60)
    assert job.status == 0 and job.stdout.count("finished") == 2 and not job.stderr, job


@pytest.mark.parametrize("first, second", [("all", "all"), ("eth0", "docker0"), ("docker0", "docker0")])
def test_hosts_share_the_address_of_a_bridge(first, second, network):
    """Among equally fast devices UCX takes any, so the test also chooses for it. It finds them in /sys."""
    for host in 0, 1:
        network.configure(host, "link add docker0 up type veth peer name container", "link set container up",
                          "address add 172.17.0.1/16 dev docker0")
    script = (f"mount -t sysfs none /sys; [ $HOLDFAST_RANK = 0 ] && devices={first} || devices={second}; "
              'UCX_NET_DEVICES=$devices exec "$0"')
    check_trips(network, "unshare", "--mount", "sh", "-ec", script)


def test_a_firewall_drops_what_goes_to_ucx(network):
    wall = "table inet wall { chain input { type filter hook input priority 0; tcp dport 20000-20100 drop; }; }"
    for host in 0, 1:
        hosts.run_tool(network.command(host, "nft", "-f", "-"), wall)
    check_trips(network, UCX_TCP_PORT_RANGE="20000-20100")
