"""A detached job's whole output is in a file."""

import os
import signal

import pytest

from support import holdfast, jobs
from support.standing import Cluster
from support.submitting import ask, detach, job_id, run, wait_for_log

ENDED = "holdfast: the job ended with exit status"
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture(scope="module")
def cluster():
    with Cluster(2) as made:
        yield made


def finished_text(path):
    return jobs.wait_until(lambda: path.exists() and ENDED in (text := path.read_text())[-100:] and text,
                           f"the end of {path}", 60)


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def test_the_file_has_what_the_daemons_do_not_keep(cluster, tmp_path):
    job = detach(cluster[0], "--host", "node1", "sh", "-c", "seq 1000000; exit 3", cwd=tmp_path)
    path, client = tmp_path / f"holdfast-{job:x}.log", holdfast.Client(socket=cluster[1].socket)
    assert ask(cluster[1], "wait", job) == 3
    assert path.read_text().startswith(numbers(1000000))
    assert finished_text(path) == f"{numbers(1000000)}{ENDED} 3\n" == client.text("logs", f"{job:x}")
    assert ask(cluster[1], "logs", job).startswith(f"[only the last 4 MiB of the output are kept; see {path}]")


def test_the_commands_read_the_file_only_for_a_job_that_the_daemons_do_not_know(cluster, tmp_path):
    job = detach(cluster[0], "-n", 1, "sh", "-c", f"echo begun; {UNTIL_GO}; exit 4", cwd=tmp_path)
    path = tmp_path / f"holdfast-{job:x}.log"
    jobs.wait_until(lambda: path.exists() and path.read_text() == "begun\n", "the first line", 60)
    with holdfast.Client(socket=cluster[1].socket, cwd=tmp_path).start("logs", "-f", f"{job:x}") as following:
        following.wait_for_output("begun")
        (tmp_path / "go").touch()
        assert following.wait().status == 0, following
    (tmp_path / "holdfast-123456789abc.log").write_text(finished_text(path))
    assert holdfast.Client(socket=cluster[1].socket, cwd=tmp_path).run("wait", "123456789abc").returncode == 4


@pytest.mark.parametrize("standing", [True, False])
def test_the_user_names_the_file(cluster, tmp_path, standing):
    here = tmp_path / "100%j"
    (here / "work").mkdir(parents=True)
    (here / "old").write_text("an earlier run, with much more to say than this one has in all of its lines together\n")
    (here / "link").symlink_to("old")
    for pattern, name in ("%j.5%%.txt", "{:x}.5%.txt"), ("link", "old"):
        words = [jobs.MPIEXEC, "--detach", "--output", pattern, "-l", "-wdir", "work", "-n", 1, "echo", "hello"]
        with jobs.Job(words, env=cluster[0].env if standing else {}, cwd=here) as submission:
            assert finished_text(here / name.format(job_id(submission))) == f"[0] hello\n{ENDED} 0\n"
    assert not list((here / "work").iterdir())


@pytest.mark.parametrize("words, status, cause", [
    ("--detach --output absent/%j", 1, "absent/%j: No such file"), ("--detach --output .", 1, "not a regular file"),
    ("--detach --output pipe", 1, "not a regular file"), ("--detach --output %N", 2, "not '%N'"),
    ("--output kept", 2, "--detach"), ("--detach --output kept -n 99", 1, "not enough free slots")])
def test_a_refused_job_touches_no_file(cluster, tmp_path, words, status, cause):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "kept").write_text("precious")
    job = run(cluster[0], *words.split(), "true", cwd=tmp_path)
    assert job.status == status and cause in job.stderr and not job.stdout, job
    assert (tmp_path / "kept").read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def test_a_file_that_fails_for_a_while_is_reported_and_taken_up_again(cluster, tmp_path):
    (tmp_path / "logs").mkdir()
    script = f"echo one; {UNTIL_GO}; echo two; until [ -e again ]; do sleep 0.01; done; echo three"
    job = detach(cluster[0], "--output", "logs/out", "-n", 1, "sh", "-c", script, cwd=tmp_path)
    path = tmp_path / "logs/out"
    jobs.wait_until(lambda: path.exists() and path.read_text(), "the first line", 60)
    (tmp_path / "logs").rename(tmp_path / "away")
    (tmp_path / "go").touch()
    wait_for_log(cluster[1], job, f"cannot write the job's output to {path} on node0: No such file")
    (tmp_path / "away").rename(tmp_path / "logs")
    (tmp_path / "again").touch()
    assert ask(cluster[1], "wait", job) == 0
    text = jobs.wait_until(lambda: ENDED in (text := path.read_text()) and text, "the end", 60)
    assert text.startswith("one\n") and "three\n" in text and "bytes of earlier output could not be written" in text


def has_attributes(folder):
    try:
        os.setxattr(folder, "user.trial", b"")
    except OSError:
        return False
    return True


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_another_node_goes_on_when_the_writer_is_lost(tmp_path, number):
    script = f"seq 3000000; {UNTIL_GO}; echo last"
    with Cluster(3, node_timeout=3) as cluster:
        job = detach(cluster[0], "--output", "out", "--host", "node2", "sh", "-c", script, cwd=tmp_path)
        path = tmp_path / "out"
        jobs.wait_until(lambda: path.exists() and path.stat().st_size > 1000000, "the first megabyte", 60)
        cluster[0].stop(number)
        (tmp_path / "go").touch()
        assert ask(cluster[1], "wait", job) == 0
        lines, expected = finished_text(path).splitlines(), f"{numbers(3000000)}last\n{ENDED} 0".splitlines()
        same = lines == expected if has_attributes(tmp_path) else set(lines) >= set(expected)
        assert same, (len(lines), len(expected))


def test_a_writer_that_thaws_after_its_successor_adds_nothing(tmp_path):
    if not has_attributes(tmp_path):
        pytest.skip("the file system has no extended attributes")
    with Cluster(3, node_timeout=3) as cluster:
        job = detach(cluster[0], "--output", "out", "--host", "node2", "sh", "-c", f"echo one; {UNTIL_GO}; echo two",
                     cwd=tmp_path)
        path = tmp_path / "out"
        jobs.wait_until(lambda: path.exists() and path.read_text(), "the first line", 60)
        cluster[0].job.process.send_signal(signal.SIGSTOP)
        (tmp_path / "go").touch()
        assert ask(cluster[1], "wait", job) == 0 and finished_text(path) == f"one\ntwo\n{ENDED} 0\n"
        cluster[0].job.process.send_signal(signal.SIGCONT)
        cluster[0].wait_until_running(2)
        assert path.read_text() == f"one\ntwo\n{ENDED} 0\n"


def test_a_new_writer_does_not_repeat_the_jobs_events(tmp_path):
    if not has_attributes(tmp_path):
        pytest.skip("the file system has no extended attributes")
    with Cluster(3, node_timeout=3) as cluster:
        job = detach(cluster[0], "--output", "out", "--host", "node2", "--report-bindings", "sh", "-c",
                     f"echo one; {UNTIL_GO}; echo two", cwd=tmp_path)
        path = tmp_path / "out"
        jobs.wait_until(lambda: path.exists() and path.read_text().count("\n") == 2, "the line and the event", 60)
        before = path.read_text()
        cluster[0].kill()
        (tmp_path / "go").touch()
        assert ask(cluster[1], "wait", job) == 0 and finished_text(path) == f"{before}two\n{ENDED} 0\n"


def test_other_jobs_output_costs_a_job_neither_its_record_nor_its_few_lines(tmp_path):
    with Cluster(2) as cluster:
        quiet = detach(cluster[1], "-n", 1, "sh", "-c", "echo result; exit 7", cwd=tmp_path)
        assert ask(cluster[1], "wait", quiet) == 7
        loud = []
        for _ in range(9):
            loud.append(detach(cluster[1], "-n", 1, "sh", "-c", "yes 0123456789abcde | head -c 4300000", cwd=tmp_path))
            assert ask(cluster[1], "wait", loud[-1]) == 0
        for daemon in cluster.daemons:
            assert (ask(daemon, "wait", quiet), ask(daemon, "logs", quiet)) == (7, "result\n")
            wait_for_log(daemon, loud[0], f"no longer keep the output; see {tmp_path}/holdfast-{loud[0]:x}.log")
            assert ask(daemon, "wait", loud[0]) == 0
