"""The examples of docs/surviving.md, with ranks, nodes and whole jobs killed, and files damaged."""

import functools
import os
import random
import re
import signal
from pathlib import Path

import pytest

from support import agent, holdfast, hosts, jobs, workload

PROGRAMS = {"files": "restart", "checkpoint": "restart", "repair": "continue"}
HOLDER = jobs.program("faults/checkpoint/holder")
STEPS = 300


def command(step, *options, steps=STEPS, pause_us=2000):
    return [jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 4, "--on-failure", PROGRAMS[step], *options,
            jobs.BUILD / "examples" / f"ring_{step}", steps, pause_us]


def answer_of(job):
    assert job.status == 0, job
    return re.findall(r"^answer (\w+)$", job.stdout, re.MULTILINE)[-1]


@functools.cache
def expected(steps=STEPS):
    return answer_of(jobs.run(*command("checkpoint", steps=steps, pause_us=0)))


@workload.repeated("SURVIVAL_RUNS", 1)
@pytest.mark.parametrize("step", PROGRAMS)
def test_each_step_reaches_the_same_answer(step, run, tmp_path):
    chance = random.Random(int(os.environ.get("SEED", 0)) + run)
    cues = [f"rank={chance.randrange(4)}@{chance.randrange(500)}ms" for _ in range(4)]
    cues.append(f"node={chance.randrange(4)}@{chance.randrange(300, 550)}ms")
    job = jobs.run(*command(step, *(word for cue in cues for word in ("--inject", cue))), cwd=tmp_path)
    assert answer_of(job) == expected() and "--inject asked for it" in job.stderr, job


def hold(*options):
    return jobs.Job([jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 4, "--on-failure", "restart", *options, HOLDER])


def daemons_of(job):
    job.wait_for_output("holding", 4)
    return [int(pid) for _, pid in sorted(re.findall(r"^holding (\d) (\d+) ", job.stdout, re.MULTILINE)[:4])]


def client_of_first_node(job):
    for pid in job.processes():
        if found := re.search(rb"HOLDFAST_PROCESS=\w+:0:([^\0]+)", Path(f"/proc/{pid}/environ").read_bytes()):
            return holdfast.Client(socket=found[1].decode())
    raise AssertionError(f"no rank 0: {job}")


def test_copies_are_made_up_for_so_that_their_holders_can_be_lost_in_turn():
    with hold() as job:
        daemons = daemons_of(job)
        client = client_of_first_node(job)
        # Node 3 has the only other copy of node 1's part.
        os.kill(daemons[1], signal.SIGKILL)
        job.wait_for_output("holding", 8)
        client.until(lambda listed: listed[0]["checkpoint_copies"] == 2, "jobs")
        os.kill(daemons[3], signal.SIGKILL)
        job.wait_for_output("holding", 12)
        assert job.stdout.count("restored 1") == 8 and "cannot be used" not in job.stderr, job


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_loss_of_every_copy_is_reported_unless_the_disk_has_one(on_disk, tmp_path):
    with hold("--checkpoint-copies", 1, *(["--checkpoint-dir", tmp_path] if on_disk else [])) as job:
        daemons = daemons_of(job)
        jobs.wait_until(lambda: not on_disk or list(tmp_path.glob("*/1-" + "?" * 16)), "the version on disk")
        os.kill(daemons[2], signal.SIGKILL)
        if on_disk:
            job.wait_for_output("restored 1", 4)
            # Its name, which has a slash and dots, stays inside the directory.
            assert sorted(path.name for path in tmp_path.iterdir()) == ["%2E.%2Fa%20b", ".lock"]
            other = jobs.mpiexec("-n", 1, "--checkpoint-dir", tmp_path, "true")
            assert other.status == 1 and "another job is using it" in other.stderr, other
        else:
            assert job.wait().status and "no complete version of the checkpoint '../a b'" in job.stderr, job


@pytest.mark.parametrize("where", ["rank", "daemon"])
def test_without_memory_the_call_fails_everywhere_and_the_last_version_stays(where):
    job = jobs.mpiexec("-n", 3, "--virtual-nodes", 2, HOLDER, where)
    assert job.status == 0 and job.stdout.count("finished") == 3, job


def test_a_job_that_was_killed_whole_resumes_from_its_directory(tmp_path):
    options = ["--checkpoint-dir", tmp_path / "made" / "for it"]
    with jobs.Job(command("checkpoint", *options, steps=10 ** 9, pause_us=10000)) as job:
        jobs.wait_until(lambda: list(options[1].glob("ring/*-" + "?" * 16)), "a version on disk")
    job.wait_until_gone()
    steps = STEPS + 10 * max(int(path.name.split("-")[0]) for path in options[1].glob("ring/*"))
    job = jobs.run(*command("checkpoint", *options, "--checkpoint-adopt", steps=steps, pause_us=0))
    assert answer_of(job) == expected(steps) and "resumed at step" in job.stdout, job
    assert len(list(options[1].glob("ring/*"))) == 2


def test_a_job_that_was_killed_in_mid_write_resumes_from_the_version_before(tmp_path):
    def versions(ending=""):
        return [int(path.name.split("-")[0]) for path in tmp_path.glob("written/*-" + "?" * 16 + ending)]

    def is_still(pid):
        return all(hosts.is_stopped(int(thread)) for thread in os.listdir(f"/proc/{pid}/task"))

    def caught_writing():
        if not versions() or not versions(".partial"):
            return False
        agent.send_signal(daemons, signal.SIGSTOP)
        jobs.wait_until(lambda: all(map(is_still, daemons)), "the daemons to stop")
        if max(versions(".partial"), default=0) > max(versions()):
            return True
        agent.send_signal(daemons, signal.SIGCONT)
        return False

    writer = [jobs.MPIEXEC, "-n", 4, "--virtual-nodes", 2, "--checkpoint-copies", 1, "--checkpoint-dir", tmp_path,
              "--node-timeout", 60, jobs.program("faults/checkpoint/writer")]
    with jobs.Job(writer) as job:
        jobs.wait_until(versions, "a version on disk")
        daemons = [pid for pid in job.processes() if Path(f"/proc/{pid}/comm").read_text() == "holdfastd\n"]
        jobs.wait_until(caught_writing, "a version that is half written")
    job.wait_until_gone()
    job = jobs.run(*writer)
    assert job.status == 0 and job.stdout.count(f"restored {max(versions())}\n") == 4, job
    assert "never completed" in job.stderr, job


def flip_a_bit(version):
    data = bytearray((version / "2").read_bytes())
    data[len(data) // 2] ^= 1
    (version / "2").write_bytes(data)


def tear(version):
    (version / "3").unlink()
    version.rename(f"{version}.partial")


@pytest.mark.parametrize("damage, cause", [
    (flip_a_bit, "checksum is wrong"), (tear, "never completed"),
    (lambda version: os.truncate(version / "0", 100), "wrong length"),
    (lambda version: (version / "1").unlink(), "No such file")])
def test_a_damaged_version_is_named_and_the_one_before_is_used(damage, cause, tmp_path):
    answer = answer_of(jobs.run(*command("checkpoint", "--checkpoint-dir", tmp_path, steps=30, pause_us=0)))
    [newest] = tmp_path.glob("ring/3-*")
    damage(newest)
    job = jobs.run(*command("checkpoint", "--checkpoint-dir", tmp_path, steps=30, pause_us=0))
    assert answer_of(job) == answer and "resumed at step 20" in job.stdout, job
    assert newest.name in job.stderr and cause in job.stderr, job
    assert sorted(path.name[0] for path in tmp_path.glob("ring/*-" + "?" * 16))[-1] == "4"


def test_a_damaged_version_does_not_hide_a_whole_one_with_its_number(tmp_path):
    answer_of(jobs.run(*command("checkpoint", "--checkpoint-dir", tmp_path, steps=30, pause_us=0)))
    (tmp_path / "ring" / f"3-{0:016x}").mkdir()
    job = jobs.mpiexec("-n", 1, "--checkpoint-dir", tmp_path, "--checkpoint-adopt",
                       jobs.program("faults/checkpoint/newest"), "ring")
    assert (job.status, job.stdout) == (0, "read version 3 of 4 ranks\n"), job
