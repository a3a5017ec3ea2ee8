"""MPI_File_open on a path at which each node has a file system of its own."""

import pytest

from support import jobs

OPENER = jobs.program("mpi/io/opener")
NODES = ["-n", 3, "--virtual-nodes", 3]
OLD_FILE = "echo old >data"


def open_on_own_disks(folder, preparation, mode):
    if reason := jobs.why_no_mounts():
        pytest.skip(reason)
    job = jobs.mpiexec(*NODES, *jobs.with_small_disk(folder, "1m"), "sh", "-ec",
                       f'cd "$0"; {preparation}; exec "$1" "$0/data" {mode}', folder, OPENER)
    assert job.status == 0, job
    return job


@pytest.mark.parametrize("preparation, mode, outcome", [
    (":", "create", "no such file"), (OLD_FILE, "create", "bad file"), (OLD_FILE, "update", "bad file"),
    ('[ "$HOLDFAST_RANK" = 1 ] || echo old >data', "read", "no such file"),
    ('seq 0 "$HOLDFAST_RANK" >data', "read", "bad file")])
def test_it_fails_at_every_rank_and_names_the_cause(preparation, mode, outcome, tmp_path):
    job = open_on_own_disks(tmp_path, preparation, mode)
    assert job.stdout.splitlines() == [outcome] * 3, job
    assert job.stderr.count("not shared by all nodes") == 1 and str(tmp_path / "data") in job.stderr, job


def test_replicas_of_an_input_can_be_read(tmp_path):
    job = open_on_own_disks(tmp_path, OLD_FILE, "read")
    assert (job.stdout, job.stderr) == ("opened\n" * 3, ""), job


def test_one_file_may_have_several_names(tmp_path):
    (tmp_path / "link").symlink_to("data")
    job = jobs.mpiexec("--virtual-nodes", 2, "-n", 1, OPENER, "data", "create", ":", "-n", 1, OPENER, tmp_path / "link",
                       "create", cwd=tmp_path)
    assert (job.stdout, job.stderr, (tmp_path / "data").read_text()) == ("opened\n" * 2, "", "01"), job


def test_a_device_can_be_written():
    job = jobs.mpiexec(*NODES, OPENER, "/dev/null", "create")
    assert (job.stdout, job.stderr) == ("opened\n" * 3, ""), job
