"""Hostfiles, Slurm's lists and the options that place ranks. Every host is this machine."""

import pytest

from support import jobs

AGENT = ["--agent", jobs.ROOT / "tests/support/local_agent.sh", "--node-timeout", 30]
WHERE = ["sh", "-c", "echo $HOLDFAST_RANK $HOLDFAST_NODE"]


def placement(*words, **options):
    job = jobs.mpiexec(*AGENT, *words, *WHERE, **options)
    assert job.status == 0 and not job.stderr, job
    return " ".join(node for _, node in sorted((int(a), b) for a, b in map(str.split, job.stdout.splitlines())))


@pytest.mark.parametrize("text", [
    b"h1:2\nh2:2\n",
    b"h1 slots=2\nh2 slots=2 max_slots=8",
    b"h1\nh1\nh2\nh2\n",
    b"h[1-2]:2\n",
    b"h[1,2] slots=2\n",
    b"# two hosts\n\n  h1\tslots = 2   # the first\n \t\nH2 SLOTS=2\n\n",
    b"\xef\xbb\xbfh1 : 2\r\n\r\nh2 2\r\n",
    b"h1\rH1\rh2\xc2\xa0max-slots=2\r",
    b"h1:2, h2:2,\n",
    "h1 slots=2\r\nh2 slots=2\r\n".encode("utf-16"),
])
def test_a_hostfile_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "hosts").write_bytes(text)
    assert placement("-f", tmp_path / "hosts") == "h1 h1 h2 h2"


@pytest.mark.parametrize("line, cause", [
    ("h slots=two", "not 'two'"),
    ("h slots=", "not ''"),
    ("h:0", "not '0'"),
    ("h:2 slots=3", "twice"),
    ("h slot=2", "not slot"),
    ("h slots=4 max_slots=2", "more than"),
    ("h other", "not 'other'"),
    ("slots=2", "not a host name"),
    ("-oOption", "not a host name"),
    ("h;rm", "not a host name"),
    ("h[1-2", "not a host name"),
    ("h[4-1]", "backwards"),
    ("h[a-c]", "not like [01-16]"),
    ("h[0-999999][0-999999]", "more than 65536 hosts"),
    ("h\0", "not text"),
])
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "hosts").write_bytes(f"good\r\n\r\n{line}\r\n".encode())
    job = jobs.mpiexec("--agent", "false", "-machinefile", "hosts", "true", cwd=tmp_path)
    assert job.status == 2 and job.stderr.startswith("mpiexec: hosts:3: ") and cause in job.stderr, job


@pytest.mark.parametrize("words, expected", [
    ("-H r[1-2]n[09-10]", "r1n09 r1n10 r2n09 r2n10"),
    ("-H fd00::1,[fd00::2]:2", "fd00::1 fd00::2 fd00::2"),
    ("-H a:4,b:4,a -ppn 2", "a a b b"),
    ("-H a,b -N 2 -n 5", "a a b b a"),
    ("-H a:1,b:3 --map-by node -n 6", "a b b b a b"),
    ("-H a,a,b,b --map-by node:OVERSUBSCRIBE", "a b a b"),
    ("-H a:2,b:2 -bynode", "a b a b"),
    ("-H a:4,b:4 -pernode", "a b"),
])
def test_options_place_the_ranks(words, expected):
    assert placement(*words.split()) == expected


def test_a_program_keeps_to_its_own_hosts():
    assert placement("-H", "a:4", "-n", 1, *WHERE, ":", "-H", "b,c", "-n", 3, *WHERE, ":") == "a b b c a"


def test_an_injection_counts_the_hosts_as_they_were_listed():
    first = ["-H", "localhost:4", "sleep", 600, ":", "-H", "b", "sleep", 600, ":", "sleep", 600, ":"]
    job = jobs.mpiexec(*AGENT, "--inject", "node=2@0s", *first, "-H", "c", "sleep", 600)
    assert job.status == 137 and "node c was lost" in job.stderr, job


def test_hosts_and_slots_come_from_a_slurm_allocation():
    allocation = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "N[08-09],x", "SLURM_TASKS_PER_NODE": "2(x2),1"}
    assert placement(env=allocation) == "N08 N08 N09 N09 x"
    assert placement("-H", "n09:2", env=allocation) == "N09 N09"
    job = jobs.mpiexec(*AGENT, "true", env={**allocation, "SLURM_TASKS_PER_NODE": "2(x"})
    assert job.status == 2 and "SLURM_TASKS_PER_NODE" in job.stderr, job


def test_ranks_get_the_gpus_that_slurm_gave_their_own_node(tmp_path):
    (tmp_path / "agent").write_text('#!/bin/sh\nhost=$1\nshift\nCUDA_VISIBLE_DEVICES=of-$host exec sh -c "exec $*"\n')
    (tmp_path / "agent").chmod(0o755)
    allocation = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "a,b", "CUDA_VISIBLE_DEVICES": "0"}

    def seen(*words, env):
        job = jobs.mpiexec("--agent", tmp_path / "agent", *words, "printenv", "CUDA_VISIBLE_DEVICES", env=env)
        return sorted(job.stdout.split())

    assert seen(env=allocation) == ["of-a", "of-b"]
    assert seen("-x", "CUDA_VISIBLE_DEVICES=0", env=allocation) == ["0", "0"]
    assert seen("-H", "a,b", env={"CUDA_VISIBLE_DEVICES": "0"}) == ["0", "0"]


def test_what_slurm_would_give_one_task_does_not_confine_the_daemon(tmp_path):
    (tmp_path / "srun").write_text('#!/bin/sh\nenv >"$0.env"\nexit 1\n')
    (tmp_path / "srun").chmod(0o755)
    for_tasks = {"SLURM_GPUS_PER_TASK": "1", "SRUN_CPUS_PER_TASK": "2", "SLURM_MEM_BIND": "local", "SLURM_EXACT": "1"}
    jobs.mpiexec("true", env={"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "far",
                              **for_tasks})
    seen = {line.partition("=")[0] for line in (tmp_path / "srun.env").read_text().splitlines()}
    assert "SLURM_JOB_ID" in seen and not seen & set(for_tasks)


LIMITED = "a slots=2 max_slots=3\nalice@b slots=2 max_slots=2\nc slots=1\nd\nd\n"


@pytest.mark.parametrize("words, expected", [
    ("-f hosts --host b", "alice@b alice@b"),
    ("-default-hostfile hosts --host c", "c"),
    ("-default-hostfile hosts -f one", "c"),
    ("--host d,a:1 -f hosts", "d d a"),
    ("-f hosts --host a,b -n 5", "a a alice@b alice@b a"),
    ("-f hosts --host a,c -n 7", "a a c a c c c"),
    ("-f hosts --host a,c -n 7 --map-by node", "a c a a c c c"),
    ("-H a:2,b:2 -n 4 --map-by :NOOVERSUBSCRIBE", "a a b b"),
    ("-H a:2,b:2 -bynode --map-by :NOOVERSUBSCRIBE", "a b a b"),
    ("-H a,b --map-by ppr:2:node --rank-by node", "a b a b"),
    ("-H a,b --map-by ppr:2:node --rank-by core", "a a b b"),
])
def test_hosts_are_picked_and_limited_as_in_open_mpi(tmp_path, words, expected):
    (tmp_path / "hosts").write_text(LIMITED)
    (tmp_path / "one").write_text("c\n")
    assert placement(*words.split(), cwd=tmp_path) == expected


@pytest.mark.parametrize("words, cause", [
    ("-f hosts --host e", "the hostfile does not have"),
    ("-f hosts --host a,b -n 6", "max_slots leave room for 5 of the 6 ranks"),
    ("-f hosts --host a,b -n 6 --oversubscribe", "max_slots leave room"),
    ("-f hosts --host b:3", "room for 2 of the 3"),
    ("-f hosts --host a -n 2 true : -f hosts --host a -n 2", "room for 1 of the 2"),
    ("-f hosts -ppn 3", "alice@b takes at most 2"),
    ("-H a:2,b:2 -n 5 --map-by :NOOVERSUBSCRIBE", "room for 4 of the 5"),
    ("-H a:2 -ppn 3 -nooversubscribe", "a takes at most 2"),
    ("-n 4000 --map-by core:NOOVERSUBSCRIBE", "not enough slots"),
    ("--map-by :OVERSUBSCRIBE -nooversubscribe", "both allowed and forbidden"),
    ("-H a:2,b:2 --rank-by node", "another order"),
    ("--map-by package --rank-by core", "another order"),
    ("--map-by package:SPAN", "does not take SPAN"),
    ("--map-by ppr:2:slot", "ppr:N:node"),
    ("-N 4000 -npersocket 1", "gives only"),
    ("-ppn 1 true : -ppn 2", "holds for the whole job"),
    ("--bind-to core true : --bind-to none", "holds for the whole job"),
])
def test_a_placement_that_cannot_be_had_is_refused(tmp_path, words, cause):
    (tmp_path / "hosts").write_text(LIMITED)
    job = jobs.mpiexec(*AGENT, *words.split(), "true", cwd=tmp_path, limit_s=30)
    assert job.status == 2 and cause in job.stderr, job


def test_max_slots_holds_for_a_restart():
    words = ["--on-failure", "restart", "--retry-hosts", "never", "--inject", "node=1@0s", "sleep", 600]
    job = jobs.mpiexec(*AGENT, "-H", "localhost max_slots=1,b", *words, limit_s=60)
    assert job.status and "as many processes as max_slots" in job.stderr, job


def test_envall_overrides_genvnone():
    job = jobs.mpiexec("-genvnone", "-envall", "-n", 1, "printenv", "WORD", env={"WORD": "here"})
    assert job.stdout == "here\n", job
