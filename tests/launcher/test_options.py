"""The command line, and where it puts the ranks."""

import os
import re
import socket

import pytest

from support import hosts, jobs

LAUNCHED = jobs.program("mpi/launched")
WHERE = ["sh", "-c", "echo $HOLDFAST_RANK $HOLDFAST_NODE"]


def nodes_by_rank(job):
    assert job.status == 0, job
    lines = sorted((int(rank), node) for rank, node in map(str.split, job.stdout.splitlines()))
    assert [rank for rank, _ in lines] == list(range(len(lines))), job
    return [node for _, node in lines]


@pytest.mark.parametrize("words, complaint", [
    ("", "no program"),
    ("-n 2", "no program"),
    ("true :", "no program"),
    ("-n", "-n needs a value"),
    ("-n 0 true", "not '0'"),
    ("-n -1 true", "not '-1'"),
    ("-n 2x true", "not '2x'"),
    ("-n 99999999999999999999 true", "whole number"),
    ("--frobnicate true", "no option --frobnicate"),
    ("--version=2", "takes no value"),
    ("--on-failure panic true", "not 'panic'"),
    ("--with-ft maybe true", "not 'maybe'"),
    ("--bind-to sofa true", "not 'sofa'"),
    ("--initial-errhandler shrug true", "not 'shrug'"),
    ("--node-timeout 0.05 true", "from 0.1 s"),
    ("--node-timeout nan true", "not 'nan'"),
    ("--pause-limit -1 true", "not '-1'"),
    ("--inject rank=1 true", "rank=N@TIME"),
    ("--inject disk=1@1s true", "not 'disk'"),
    ("-n 2 --inject rank=2@1s true", "last rank is 1"),
    ("--virtual-nodes 2 --inject node=2@1s true", "last node is 1"),
    ("--virtual-nodes 0 true", "not '0'"),
    ("--virtual-nodes 2 --host localhost true", "together"),
    ("--agent false --host , true", "empty"),
    ("--agent false --host localhost:0 true", "slots"),
    ("--agent false --host=-oOption true", "not a host name"),
    ("--agent false --host a;b true", "not a host name"),
    ("--agent= true", "needs a command"),
])
def test_a_wrong_command_line_exits_2_and_names_the_cause(words, complaint):
    job = jobs.mpiexec(*words.split())
    assert job.status == 2 and complaint in job.stderr and not job.stdout, job


def test_help_and_version():
    job = jobs.mpiexec("--help")
    assert job.status == 0 and "--on-failure" in job.stdout and "--virtual-nodes" in job.stdout, job
    job = jobs.run(jobs.BUILD / "bin" / "mpirun", "--version")
    assert job.status == 0 and re.search(r"Holdfast.* \d+\.\d+", job.stdout), job


@pytest.mark.parametrize("words", [
    "-n 3", "-np 3", "--np=3", "-n 3 --", "-H localhost:3", "-hosts LocalHost:2,localhost"])
def test_spellings(words):
    assert len(nodes_by_rank(jobs.mpiexec("--agent", "false", *words.split(), *WHERE))) == 3


def test_without_a_count_there_is_a_rank_for_each_processor():
    assert nodes_by_rank(jobs.mpiexec(*WHERE)) == [socket.gethostname()] * len(os.sched_getaffinity(0))


@pytest.mark.parametrize("ranks, nodes, expected", [(4, 2, "0011"), (7, 3, "0001122"), (2, 4, "01")])
def test_virtual_nodes_share_the_ranks_in_blocks(ranks, nodes, expected):
    job = jobs.mpiexec("-n", ranks, "--virtual-nodes", nodes, *WHERE)
    assert nodes_by_rank(job) == [f"node{digit}" for digit in expected]


def test_hosts_are_filled_in_order(network):
    for options, expected in [
        ("--host host2:2,host1:1", "221"),
        ("--host host0:2,host1:2,host2:2 -n 3", "001"),
        ("--host host1,host3 -n 5", "11133"),
        ("--host host1,host2,HOST1 -n 6", "112211"),
        ("--host host0:1,host3:2 -n 5", "03303"),
    ]:
        where = ["sh", "-c", "echo $HOLDFAST_RANK $(uname -n)"]
        job = jobs.run(*network.command(0, jobs.MPIEXEC, "--agent", hosts.AGENT, *options.split(), *where))
        assert nodes_by_rank(job) == [f"host{digit}" for digit in expected]
    jobs.wait_until(lambda: not network.processes(), "the hosts to be empty", 30)


def test_several_programs_make_one_job():
    job = jobs.mpiexec("-n", 1, LAUNCHED, ":", "-n", 2, "sh", "-c", 'echo second $HOLDFAST_RANK; exec "$0"', LAUNCHED)
    assert job.status == 0 and job.stdout.count(" of 3 ") == 3, job
    assert sorted(re.findall(r"second (\d)", job.stdout)) == ["1", "2"], job


def test_arguments_environment_and_directory_reach_every_host_byte_for_byte(network, tmp_path):
    odd = ["a b", "", "'\"", "$HOME `id` *", "--", "-n", "\\", "line\nbreak", "é", os.fsdecode(b"\xff"), "x" * 50000]
    folder = tmp_path / "it's a $folder"
    folder.mkdir()
    script = 'printf "%s\\0" "$(pwd -P)" "$ODD" "$@" >$HOLDFAST_NODE'
    job = jobs.run(*network.mpiexec(jobs.MPIEXEC, "sh", "-c", script, "sh", *odd), cwd=folder, env={"ODD": "=' $x\n."})
    assert job.status == 0, job
    for name in network.names:
        assert os.fsdecode((folder / name).read_bytes()).split("\0") == [str(folder.resolve()), "=' $x\n.", *odd, ""]


def test_binding():
    show = ["grep", "Cpus_allowed_list", "/proc/self/status"]
    free = jobs.run(*show).stdout
    processors = len(os.sched_getaffinity(0))
    assert jobs.mpiexec("-n", 1, "--bind-to", "none", *show).stdout == free
    assert jobs.mpiexec("-n", processors + 1, *show).stdout == free * (processors + 1)
    bound = jobs.mpiexec("-n", min(processors, 2), "--bind-to", "core", *show).stdout.splitlines()
    assert len(set(bound)) == min(processors, 2), bound
