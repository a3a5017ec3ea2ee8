"""The checkpoint directory: what is written to it, and what happens while it is away, full or hung."""

import contextlib
import os
import shutil
import sys

import pytest

from support import holdfast, jobs
from support.driven import MIB, Driven, versions_on_disk

SIZE = 4 * MIB
# Covers a folder with a FUSE file system whose server never answers.
HANG = """
import ctypes, os, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0"
if ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options.encode()):
    sys.exit(1)
print("hung", flush=True)
sys.stdin.read()
ctypes.CDLL(None).umount2(sys.argv[1].encode(), 2)
"""


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "saved").mkdir()
    return tmp_path / "saved"


def run(saved, *options, size=SIZE, **more):
    return Driven(saved.parent, 2, size, "--virtual-nodes", 2, "--checkpoint-dir", saved, *options, **more)


def wait_for_version(folder, version):
    jobs.wait_until(lambda: version in versions_on_disk(folder), f"version {version} on disk")


def listing(saved):
    return {each["version"]: each for each in holdfast.Client().json("checkpoints", saved, "--verify")}


def flip_a_bit(saved, version, name="1"):
    (path,) = saved.glob(f"state/{version}-*/{name}")
    with open(path, "r+b") as file:
        file.seek(-SIZE // 200, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))


def save_to_disk(job, saved, *orders):
    for order in orders:
        wait_for_version(saved, job.do(order))


def test_only_changed_pages_are_written_and_the_two_versions_share_no_file(saved):
    with run(saved) as job:
        save_to_disk(job, saved, "whole", *["sparse"] * 21)
        job.end()
    listed = listing(saved)
    assert sorted(listed) == [21, 22]
    assert all(each["state"] == "verified" and each["written_bytes"] < SIZE // 20 for each in listed.values()), listed
    files = [path.stat().st_ino for path in saved.glob("state/*/*")]
    assert len(files) == len(set(files))
    shutil.copytree(saved, saved.with_name("copy"))
    with run(saved.with_name("copy")) as job:
        assert job.restored == 22
        job.end()


def test_damage_does_not_pass_to_later_versions_and_the_good_one_is_kept(saved):
    with run(saved) as job:
        save_to_disk(job, saved, "whole", "sparse")
        flip_a_bit(saved, 1)
        save_to_disk(job, saved, "sparse")
        job.end()
    assert sorted(listing(saved)) == [2, 3]
    flip_a_bit(saved, 3)
    done = holdfast.Client().run("checkpoints", saved, "--verify")
    assert done.returncode == 1 and "damaged" in done.stdout and "rank 1: its checksum is wrong" in done.stdout, done
    with run(saved) as job:
        assert job.restored == 2 and job.do("sparse") == 4
        job.end()
    assert sorted(listing(saved)) == [2, 4]


def test_the_command_says_when_there_is_nothing_to_verify(saved):
    assert holdfast.Client().run("checkpoints", saved, "--verify").returncode == 1
    assert "No such file" in holdfast.Client().refusal("checkpoints", saved / "none")


def test_a_deleted_checkpoint_is_gone_from_the_disk_too(saved):
    with run(saved) as job:
        assert job.do("whole", "whole", "delete", "restore") == 0
        job.end()
    assert not versions_on_disk(saved)


def check_reported(job, cause):
    jobs.wait_until(lambda: cause in job.stderr, lambda: f"a warning: {job}")
    findings = job.client().json("why")["findings"]
    assert any(finding["kind"] == "storage" and cause in finding["text"] for finding in findings), findings


@pytest.mark.parametrize("keeping", [[], ["--checkpoint-parity", "1+1"]])
@pytest.mark.parametrize("before", [[], ["whole"]])
def test_a_directory_that_is_away_is_reported_and_caught_up(before, keeping, saved):
    with run(saved, *keeping) as job:
        save_to_disk(job, saved, *before)
        saved.rename(saved.with_name("away"))
        newest = job.do("whole", "sparse", "restore")
        check_reported(job, "No such file")
        jobs.wait_until(lambda: job.stderr.count("cannot write") == 2, lambda: f"both nodes' warnings: {job}")
        saved.with_name("away").rename(saved)
        wait_for_version(saved, newest)
        jobs.wait_until(lambda: "storage" not in job.client().text("why"), "the report to end")
        job.end()
    assert job.stderr.count("cannot write") == 2 and "again" in job.stderr, job
    assert listing(saved)[newest]["state"] == "verified"


def test_a_full_disk_keeps_its_good_version_and_is_caught_up(saved):
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)
    with run(saved, prefix=jobs.with_small_disk(saved, "30m")) as job:
        inside = type(saved)(f"/proc/{job.daemons[0]}/root{saved}")
        save_to_disk(job, inside, "whole")
        (inside / "filler").write_bytes(bytes(20 * MIB))
        assert job.do("whole", "whole", "restore") == 3
        check_reported(job, "No space left")
        assert versions_on_disk(inside) == [1]
        (inside / "filler").unlink()
        wait_for_version(inside, 3)
        assert sorted(listing(inside)) == [1, 3]
        job.end()


@contextlib.contextmanager
def hung(job, saved):
    command = ["nsenter", "--mount", "--target", job.daemons[0], sys.executable, "-c", HANG, saved]
    reader, writer = os.pipe()
    with jobs.Job(command, stdin=reader) as server, open(writer, "w") as pipe:
        os.close(reader)
        jobs.wait_until(lambda: "hung" in server.stdout or server.status is not None, "the mount")
        if server.status:
            pytest.skip("cannot mount a FUSE file system")
        yield
        pipe.close()
        server.wait()


@pytest.mark.skipif(os.geteuid() != 0, reason="FUSE needs root")
@pytest.mark.parametrize("comes_back", [True, False])
def test_hung_storage_stops_neither_checkpoints_nor_a_restart_nor_the_end(comes_back, saved):
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)
    with run(saved, prefix=["unshare", "--mount"]) as job:
        save_to_disk(job, saved, "whole")
        with hung(job, saved):
            assert job.do(*["sparse"] * 20) == 21
            job.client().text("kill", job.client().json("jobs")[0]["id"], "--rank", 1)
            assert job.wait_for_start() == 21 and job.do("whole") == 22
            check_reported(job, "does not answer")
            if not comes_back:
                job.end()
                return
        wait_for_version(saved, 22)
        job.end()


def test_a_name_that_cannot_be_written_keeps_no_other_from_the_disk(saved):
    (saved / "text").symlink_to("nowhere")
    job = jobs.mpiexec("-n", 2, "--checkpoint-dir", saved, jobs.program("mpi/checkpoint/lists"))
    assert job.status == 0 and job.stderr.count("cannot write the checkpoint 'text'") == 1, job
    assert listing(saved)[40]["state"] == "verified"


def test_several_checkpoints_under_way_end_with_the_newest_on_disk(saved):
    job = jobs.mpiexec("-n", 3, "--virtual-nodes", 3, "--checkpoint-dir", saved,
                       jobs.program("mpi/checkpoint/nonblocking"))
    assert job.status == 0 and not job.stderr and listing(saved)[9]["state"] == "verified", job
