"""The control protocol through protoc and Google's library, which reject a string that is not UTF-8."""

import importlib
import socket
import struct
import sys
from pathlib import Path

import pytest

from support import holdfast, jobs, manual, standing
from support.submitting import IDLE, detach

LATIN_1 = b"caf\xe9"


@pytest.fixture(scope="module")
def protocol(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    job = jobs.run("protoc", "-I", jobs.ROOT / "proto/wire", "--python_out", folder, "control.proto", "admin.proto",
                   "types.proto")
    assert job.status == 0, job
    sys.path.insert(0, str(folder))
    yield importlib.import_module("control_pb2")
    sys.path.remove(str(folder))


@pytest.fixture(scope="module")
def daemon():
    with standing.Cluster(1) as cluster:
        yield cluster[0]


@pytest.fixture
def ask(protocol, daemon):
    def replies(until, **body):
        request = protocol.Request(version=1, **body).SerializeToString()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(jobs.TIME_LIMIT_S)
            connection.connect(str(daemon.socket))
            connection.sendall(struct.pack("<I", len(request)) + request)
            received = []
            with connection.makefile("rb") as file:
                while not received or received[-1].WhichOneof("body") not in (until, "refusal"):
                    received.append(protocol.Reply.FromString(file.read(struct.unpack("<I", file.read(4))[0])))
        return received

    return replies


def text_of(word):
    return word.decode(errors="surrogateescape") if isinstance(word, bytes) else word


def submit(daemon, folder, *words):
    return detach(daemon, "-n", 1, *map(text_of, words), cwd=folder)


def listed(ask, job):
    [info] = [info for info in ask("report", query={})[-1].report.jobs if info.id == job]
    return info


def test_a_job_with_any_bytes_is_listed_and_its_ranks_get_them(ask, daemon, tmp_path):
    folder = tmp_path / text_of(LATIN_1)
    folder.mkdir()
    script = 'printf "%s %s %s" "$0" "$WORD" "${PWD##*/}"'
    job = submit(daemon, folder, "--job-name", LATIN_1, "-x", b"WORD=" + LATIN_1, "sh", "-c", script, LATIN_1)
    replies = ask("finished", logs={"job": job, "follow": True})
    assert b"".join(reply.output.data for reply in replies) == b" ".join([LATIN_1] * 3)
    info = listed(ask, job)
    assert (info.name, info.command[-1]) == ("caf\ufffd", "caf\ufffd")


@pytest.mark.parametrize("shift", range(3))
def test_a_long_argument_may_be_cut_anywhere(ask, daemon, tmp_path, shift):
    job = submit(daemon, tmp_path, "true", "x" * shift + "\u20ac" * 30000)
    assert listed(ask, job).command[1].startswith("x" * shift + "\u20ac" * 10)
    assert ask("finished", wait={"job": job})[-1].finished.status == 0


@pytest.mark.parametrize("shift", range(3))
def test_a_refusal_may_be_cut_anywhere(ask, shift):
    spec = {"apps": [{"argv": ["true"], "ranks": 1}], "hosts": [{"name": "x" * shift + "\u20ac" * 500, "slots": 1}]}
    assert "has no node called" in ask("accepted", submit=spec)[-1].refusal.reason


def test_events_and_reasons_with_any_bytes_are_read(ask, daemon, tmp_path):
    failed = submit(daemon, tmp_path, b"./" + LATIN_1)
    assert ask("finished", wait={"job": failed})[-1].finished.status == 127
    running = submit(daemon, tmp_path, *IDLE)
    client = holdfast.Client(socket=daemon.socket)
    client.text("drain", daemon.name, "--reason", LATIN_1)
    [node] = ask("report", query={})[-1].report.nodes
    texts = [reply.event.text for reply in ask("done", events={})]
    client.text("resume", daemon.name)
    client.text("kill", f"{running:x}")
    assert node.reason.startswith("caf") and any("cannot run ./caf" in text for text in texts), texts


def test_the_manuals_client_lists_the_jobs(protocol, daemon, tmp_path):
    job = submit(daemon, tmp_path, "--job-name", LATIN_1, "true")
    client = jobs.run(sys.executable, "-B", "-c", manual.block("control-protocol.md", "control_pb2"), env=daemon.env,
                      cwd=Path(protocol.__file__).parent)
    assert f"{job:x} caf\ufffd\n" in client.stdout, client
