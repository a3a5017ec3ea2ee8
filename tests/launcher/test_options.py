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
    ("--hostfiel x true", "did you mean --hostfile?"),
    ("--on_failure continue true", "did you mean --on-failure?"),
    ("--virtual 2 true", "did you mean --virtual-nodes?"),
    ("-NP 2 true", "did you mean -np?"),
    ("--hostfile /no/such/file true", "cannot read /no/such/file"),
    ("--hostfile /dev/zero true", "longer than 16 MiB"),
    ("--hostfile /dev/null true", "names no host"),
    ("--map-by sofa true", "not 'sofa'"),
    ("--map-by ppr:2 true", "ppr:N:node"),
    ("--map-by node:PE=0 true", "not '0'"),
    ("-n 2 --stdin 2 true", "last rank is 1"),
    ("--stdin all true", "one rank or none"),
    ("-genv A", "a name and a value"),
    ("-x =1 true", "variable's name"),
    ("--port-range 5000 true", "a range such as"),
    ("--port-range 5000-4000 true", "not '4000'"),
    ("--interface 10.0.0.0/33 true", "not '33'"),
    ("--interface eth0/8 true", "subnets such as"),
    ("-soft 4:2 true", "-soft takes"),
    ("-H localhost:2 -soft 3,5 true", "fits the 2 slots"),
    ("--output-filename /dev/null/x true", "cannot write output to"),
    ("--output-filename :nocopy true", "needs a directory"),
    ("--checkpoint-dir= true", "needs a directory"),
    ("-wdir= true", "needs a directory"),
    ("--bind-to core:firmly true", "not 'firmly'"),
    ("--app a --app b", "only once"),
    ("--app a true", "not both"),
    ("--agent false --host a[1-300]b[1-300] true", "more than 65536"),
    ("-n 16777216 true : -n 1 true", "at most 16777216 ranks"),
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
    "-n 3", "-np 3", "--np=3", "-n 3 --", "-H localhost:3", "-hosts LocalHost:2,localhost", "-n3", "-c 3",
    "-ppn 3", "-N 3", "--map-by ppr:3:node", "-H [::1]:2,127.0.0.1", "-H localhost:4 -soft 1:9:2",
    "-H localhost:9 -n 4 -soft 9:1:-3,2"])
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


def test_each_program_has_its_own_variables_and_directory(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "tools").mkdir()
    show = tmp_path / "tools" / "show"
    show.write_text('#!/bin/sh\necho "$HOLDFAST_RANK ${A-} ${B-} ${C-} ${D-} ${PWD##*/}"\n')
    show.chmod(0o755)
    words = ("-x A=a=1 -genv B b -x D -x UNSET -env C c -wdir sub tools/show : -env B=own -path /nowhere:tools show : "
             "-envnone -x C=own tools/show : -envlist C,E -wdir sub ../tools/show")
    job = jobs.mpiexec(*words.split(), cwd=tmp_path, env={"C": "outer", "D": "d"})
    here = tmp_path.name
    assert sorted(job.stdout.splitlines()) == [
        "0 a=1 b c d sub", f"1 a=1 own outer d {here}", f"2 a=1 b own d {here}", "3 a=1 b outer d sub"], job


@pytest.mark.parametrize("option, expected", [("-genvlist A,UNSET", "a  c"), ("-genvnone", "  c")])
def test_all_programs_inherit_only_what_is_listed(option, expected):
    show = ["/bin/sh", "-c", 'echo "$A $B $C"']
    job = jobs.mpiexec(*option.split(), "-genv", "C", "c", *show, ":", *show, env={"A": "a", "B": "b"})
    assert job.stdout.splitlines() == [expected] * 2, job


def test_programs_from_a_file(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbf# two\r\n-n 2 echo 'a  b' \\\r\n c # no\r\n\r\n-env X y printenv X")
    job = jobs.mpiexec("-configfile", tmp_path / "f", "-l")
    assert sorted(job.stdout.splitlines()) == ["[0] a  b c", "[1] a  b c", "[2] y"], job


def test_a_no_break_space_in_such_a_file_is_a_space_unless_it_is_quoted(tmp_path):
    (tmp_path / "f").write_bytes("-n\xa01\xa0 echo\xa0'a\xa0b'\xa0c\n".encode())
    assert jobs.mpiexec("-configfile", tmp_path / "f").stdout == "a\xa0b c\n"


def test_flags_of_other_launchers_cost_one_line_at_most():
    job = jobs.mpiexec(*"--allow-run-as-root -genvall -n 1 true".split())
    assert (job.status, job.stderr) == (0, ""), job
    job = jobs.mpiexec(*"--mca btl self,tcp -mca a b=c --prefix /usr -launcher ssh -n 1 echo ran".split())
    assert (job.status, job.stdout, job.stderr.count("\n")) == (0, "ran\n", 1) and "--mca" in job.stderr, job


@pytest.mark.parametrize("words, variable", [("--timeout 0.2", "600"), ("", "200ms"), ("", "0.2 s")])
def test_a_time_limit_ends_the_job(words, variable):
    job = jobs.mpiexec("-n", 1, *words.split(), "sleep", 600, env={"MPIEXEC_TIMEOUT": variable})
    assert job.status == 124 and "time limit of 0.2 s" in job.stderr, job


def test_a_time_limit_says_who_was_waiting():
    job = jobs.mpiexec("--timeout", 2, "-n", 1, "sleep", 600, ":", "-n", 1, LAUNCHED)
    assert job.status == 124 and re.search("time limit.*MPI_Barrier", job.stderr, re.DOTALL), job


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
