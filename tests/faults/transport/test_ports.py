"""The ports of ranks and of checkpoints: full listen queues, firewalls, idle connections, and very many."""

import contextlib
import os
import re
import signal
import socket

import pytest

from support import hosts, jobs

CALLER = jobs.program("faults/transport/caller")
TCP = {"HOLDFAST_NETWORK": "tcp"}
CALLERS = 8


def first_rank(job, ranks):
    """Its pid and its daemon's."""
    job.wait_for_output(" is ", ranks)
    return map(int, re.findall(r"^rank 0 is (\d+) of (\d+)$", job.stdout, re.MULTILINE)[0])


def check_finished(job, ranks):
    assert job.wait().status == 0 and job.stdout.count("finished") == ranks and not job.stderr, job


@contextlib.contextmanager
def callers_at_a_short_queue(network, folder):
    hosts.run_tool(network.command(0, "sh", "-c", "echo 2 >/proc/sys/net/core/somaxconn"))
    command = network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, "-H", f"host0:1,host1:{CALLERS}", CALLER)
    with jobs.Job(command, cwd=folder, env=TCP) as job:
        rank, _ = first_rank(job, 1 + CALLERS)
        yield job, rank


def test_a_rank_accepts_while_it_computes(network, tmp_path):
    with callers_at_a_short_queue(network, tmp_path) as (job, _):
        (tmp_path / "dial").touch()
        job.wait_for_output("sent", CALLERS)
        (tmp_path / "listen").touch()
        check_finished(job, 1 + CALLERS)


def dials_from(network, host):
    names, values = (line.split() for line in hosts.run_tool(network.command(host, "grep", "^Tcp:", "/proc/net/snmp"))
                     .splitlines())
    return int(values[names.index("ActiveOpens")])


def test_a_stopped_rank_is_dialled_for_as_long_as_its_queue_is_full(network, tmp_path):
    with callers_at_a_short_queue(network, tmp_path) as (job, rank):
        os.kill(rank, signal.SIGSTOP)
        jobs.wait_until(lambda: hosts.is_stopped(rank), "rank 0 to stop")
        before = dials_from(network, 1)
        (tmp_path / "dial").touch()
        # The queue holds three, so some caller has then dialled a fourth time.
        enough = before + 3 + 3 * (CALLERS - 3) + 1
        jobs.wait_until(lambda: job.status is not None or dials_from(network, 1) >= enough, "more dials")
        assert job.status is None, job
        os.kill(rank, signal.SIGCONT)
        (tmp_path / "listen").touch()
        check_finished(job, 1 + CALLERS)


def ports_of(pid, *prefix):
    listing = hosts.run_tool([*prefix, "ss", "-Hltnp"])
    return {line.split()[3] for line in listing.splitlines() if f"pid={pid}," in line}


@pytest.mark.parametrize("lost", ["tcp flags == syn", "tcp flags & psh == psh"], ids=["dials", "greetings"])
def test_a_silent_firewall_before_a_rank_is_named(lost, network, tmp_path):
    command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "-H", "host0,host1", "--node-timeout", 1, CALLER]
    with jobs.Job(network.command(0, *command), cwd=tmp_path, env=TCP) as job:
        rank, _ = first_rank(job, 2)
        port = ports_of(rank, *network.command(0)).pop().rpartition(":")[2]
        rule = f"tcp dport {port} {lost} drop"
        wall = f"table inet wall {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}"
        hosts.run_tool(network.command(0, "nft", "-f", "-"), wall)
        (tmp_path / "dial").touch()
        (tmp_path / "listen").touch()
        assert job.wait().status != 0 and f"cannot connect to {network.addresses[0]} port {port}" in job.stderr, job


@contextlib.contextmanager
def idle_connections(endpoints):
    """Half of them stall after a byte, which could begin a greeting or a TLS record."""
    assert endpoints
    with contextlib.ExitStack() as stack:
        for endpoint in endpoints:
            address, _, port = endpoint.rpartition(":")
            assert address.startswith("127.")
            for number in range(600):
                stack.enter_context(socket.create_connection((address, int(port)), 60)).sendall(b"\x16"[:number % 2])
        yield


def with_few_descriptors(*arguments):
    return ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh", jobs.MPIEXEC, "-n", 2, "--virtual-nodes", 2, *arguments]


def test_idle_connections_to_a_rank_have_no_effect(tmp_path):
    with jobs.Job(with_few_descriptors(CALLER), cwd=tmp_path, env=TCP) as job:
        rank, _ = first_rank(job, 2)
        with idle_connections(ports_of(rank)):
            (tmp_path / "dial").touch()
            (tmp_path / "listen").touch()
            check_finished(job, 2)


def test_idle_connections_to_the_checkpoint_port_have_no_effect(tmp_path):
    """The node timeout is also how long a transfer may be silent, so a stall would outlast the test."""
    command = with_few_descriptors("--on-failure", "restart", "--node-timeout", 2 * jobs.TIME_LIMIT_S, CALLER, 2)
    with jobs.Job(command, cwd=tmp_path, env=TCP) as job:
        _, daemon = first_rank(job, 2)
        others = ports_of(daemon)
        for name in "dial", "listen", "1":
            (tmp_path / name).touch()
        job.wait_for_output("saved", 2)
        with idle_connections(ports_of(daemon) - others):
            (tmp_path / "2").touch()
            check_finished(job, 2)


def test_connections_leave_the_daemon_descriptors_for_windows_and_checkpoints():
    """Each daemon is handed at least 400 connections."""
    command = [jobs.MPIEXEC, "-n", 40, "--virtual-nodes", 2, jobs.program("faults/transport/all_pairs")]
    with jobs.Job(["sh", "-c", 'ulimit -n 600; exec "$@"', "sh", *command], env=TCP) as job:
        check_finished(job, 40)
