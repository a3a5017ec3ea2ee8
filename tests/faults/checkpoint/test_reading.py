"""A later job, of any size, reads the parts that an earlier one left on disk."""

import shutil

import pytest

from support import jobs

READER = jobs.program("faults/checkpoint/reader")


def run(folder, ranks, *arguments):
    job = jobs.mpiexec("-n", ranks, "--checkpoint-dir", folder, "--checkpoint-adopt", READER, *arguments)
    assert job.status == 0 and job.stdout.count("finished") == ranks, job
    return job


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def flip_two_bits(path):
    """Bit 63 of the first word of rank 1's data, and bit 28 of the next, which cancel out in format 1's checksum."""
    data = bytearray(path.read_bytes())
    start = len(data) - 12 - 2 * 8
    data[start + 7] ^= 0x80
    data[start + 11] ^= 0x10
    path.write_bytes(data)


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_every_part_is_read_and_no_other_shape_is_filled(ranks, tmp_path):
    run(tmp_path, 3, "write")
    job = run(tmp_path, ranks)
    assert job.stdout.count("version 2 of 3 ranks") == ranks, job
    assert job.stderr == f"mpiexec: resuming from version 2 of the checkpoint 'parts' in {tmp_path}\n", job


@pytest.mark.parametrize("damage, cause", [
    (lambda version: overwrite(version / "2", 0, b"text"), "no checkpoint's header"),
    (lambda version: overwrite(version / "1", 8, b"\x07"), "format"),
    (lambda version: overwrite(version / "1", 16, b"\x02"), "header's checksum"),
    (lambda version: overwrite(version / "1", 78, b"?"), "header's checksum"),
    (lambda version: flip_two_bits(version / "1"), "checksum is wrong"),
    (lambda version: shutil.copy(version / "0", version / "1"), "another version or rank")])
def test_a_damaged_version_is_passed_over_while_another_is_left(damage, cause, tmp_path):
    run(tmp_path, 3, "write")
    older, newer = sorted(tmp_path.glob("parts/*-*"))
    damage(newer)
    job = run(tmp_path, 2)
    assert job.stdout.count("version 1 of 3 ranks") == 2 and cause in job.stderr, job
    damage(older)
    assert run(tmp_path, 3).stdout.count("none is left") == 3


def unpack_format_1(folder):
    for line in (jobs.ROOT / "tests/faults/checkpoint/format-1.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, data = line.split()
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(bytes.fromhex(data))


def test_format_1_is_read_whole_by_any_command_and_followed_by_format_2(tmp_path):
    unpack_format_1(tmp_path)
    for arguments, said in [([], "version 2 of 3 ranks"), (["resume"], "restored version 2")]:
        job = jobs.mpiexec("-n", 3, "--checkpoint-dir", tmp_path, READER, *arguments)
        assert job.status == 0 and job.stdout.count(said) == 3 and "resuming from version 2" in job.stderr, job
    assert [path.read_bytes()[8] for path in sorted(tmp_path.glob("parts/*/0"))] == [1, 2]


def test_damage_to_format_1_is_still_found(tmp_path):
    unpack_format_1(tmp_path)
    overwrite(*tmp_path.glob("parts/2-*/1"), 75, b"?")
    job = run(tmp_path, 2)
    assert job.stdout.count("version 1 of 3 ranks") == 2 and "checksum is wrong" in job.stderr, job
