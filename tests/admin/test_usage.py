"""Wrong command lines, help, man pages and completion. No test here needs a daemon but its own."""

import re
import shutil
import socket
import stat
import subprocess

import pytest

from support import holdfast, jobs, standing

MAN = jobs.ROOT / "docs" / "man"


@pytest.fixture
def client(tmp_path):
    return holdfast.Client(socket=tmp_path / "absent")


def test_a_wrong_command_line_is_explained(client):
    for words, complaint in [
        (["ndoes"], "did you mean 'nodes'?"),
        (["Status"], "did you mean 'status'?"),
        (["metr"], "did you mean 'metrics'?"),
        (["frobnicate"], "there is no command 'frobnicate'\n"),
        (["\033" + "x" * 9000], "there is no command '?xx"),
        (["nodes", "--jsno"], "did you mean '--json'?"),
        (["nodes", "--json=yes"], "--json takes no value"),
        (["nodes", "--force"], "nodes does not take --force"),
        (["nodes", "n1"], "'n1' is one word too many"),
        (["kill"], "kill needs a JOB"),
        (["drain"], "drain needs a NODE\n"),
        (["drain", "n1", "--reason"], "--reason needs a value"),
        (["kill", "1", "--signal", "NOPE"], "there is no signal 'NOPE'"),
        (["kill", "1", "--signal=0"], "there is no signal '0'"),
        (["kill", "1", "--rank", "-1"], "--rank needs a rank's number"),
        (["top", "--interval", "nan"], "--interval needs seconds"),
        *((["drain", bad], "malformed range") for bad in ["n[", "n[1-", "n[2-1]", "n[1,]", "n[a]", "n[1"]),
        *((["drain", bad], "not a list of nodes") for bad in ["", "a,,b", "a]", "r[1-2]n[1-2]"]),
        (["drain", "n[0-999999999]"], "more than 65536 nodes"),
    ]:
        assert complaint in client.refusal(*words, status=2)
    assert client.run().returncode == 2 and client.text("--version").startswith("holdfast (Holdfast) ")


def test_a_socket_without_a_daemon_is_named(client, tmp_path):
    assert f"cannot reach the daemon at {tmp_path}/absent: No such file" in client.refusal("nodes")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "other"))
        listener.listen()
        listener.settimeout(jobs.TIME_LIMIT_S)
        for reply, complaint in [(b"", "closed the connection"), (b"HTTP/1.1 400", "malformed reply"),
                                 (bytes(4), "this version cannot read")]:
            with client.start("nodes", "--socket", tmp_path / "other") as asking:
                with listener.accept()[0] as connection:
                    connection.recv(4096)
                    connection.sendall(reply)
                assert asking.wait().status == 1 and complaint in asking.stderr, asking


def test_keygen_makes_a_key_that_a_daemon_takes(client):
    with standing.Cluster(1, start=False) as cluster:
        old = cluster.key.read_text()
        assert str(cluster.key) in client.refusal("keygen", cluster.key) and cluster.key.read_text() == old
        cluster.key.unlink()
        assert not client.text("keygen", cluster.key) and stat.S_IMODE(cluster.key.stat().st_mode) == 0o600
        cluster[0].start().wait_until_running()


def commands_of(client):
    return re.findall(r"^  (\w+) ", client.text("--help").partition("Examples:")[0], re.MULTILINE)


def options_in(text):
    return set(re.findall(r"^  (?:-\w, )?(-[-\w]+)", text, re.MULTILINE))


def page(name):
    if not shutil.which("groff"):
        pytest.skip("groff is missing")
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n", MAN / name], text=True,
                          capture_output=True, timeout=jobs.TIME_LIMIT_S)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return set(re.findall(r"[-\w]+", done.stdout))


def test_help_and_man_pages_cover_every_command_and_option(client):
    commands, words = commands_of(client), page("holdfast.1")
    assert len(commands) == 26
    for command in commands:
        text = client.text("help", command)
        assert f"Examples:\n  holdfast {command}" in text and {command, *options_in(text)} <= words
    assert options_in(jobs.mpiexec("--help").stdout) - page("mpiexec.1") == set()
    assert "-show" in page("mpicc.1")


def complete(program, *words, env=None):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_${1##*/}"; echo "${COMPREPLY[@]}"'
    job = jobs.run("bash", "-c", script, "bash", jobs.ROOT / "launcher" / program / f"{program}.bash",
                   jobs.BUILD / "bin" / program, *words, env=env)
    assert job.status == 0 and not job.stderr, job
    return job.stdout.split()


def test_bash_completes_commands_options_jobs_and_nodes():
    with standing.Cluster(2) as cluster:
        env = cluster[0].env
        with jobs.Job([jobs.MPIEXEC, "--detach", "-n", 1, "true"], env=env, cwd=cluster.folder) as submission:
            job = submission.wait().stdout.strip()
        assert complete("holdfast", "w", env=env) == ["windows", "why", "wait"]
        assert complete("holdfast", "kill", "--r", env=env) == ["--rank"]
        assert complete("holdfast", "kill", job, "--signal", "US", env=env) == ["USR1", "USR2"]
        assert complete("holdfast", "logs", "-f", "", env=env) == [job]
        assert complete("holdfast", "--socket", cluster[1].socket, "drain", "no", env=env) == ["node0", "node1"]
    assert complete("mpiexec", "-n", "2", "--on-f") == ["--on-failure"]
    assert complete("mpiexec", "--on-failure", "") == ["abort", "continue", "restart", "rollback"]
    assert "printenv" in complete("mpiexec", "-n", "2", "-l", "printe")
    assert complete("mpiexec", "-n", "2", "true", "--on-f") == []
