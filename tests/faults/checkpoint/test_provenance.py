"""A job resumes from disk only what the same command, with the same input, left there."""

import os
import shutil

import pytest

from support import jobs

ADDER = jobs.program("faults/checkpoint/adder")


@pytest.fixture
def add(tmp_path):
    """Runs in `tmp_path`, with one checkpoint directory."""
    def run(*words, options=("-n", 2), program=ADDER, **more):
        return jobs.mpiexec(*options, "--checkpoint-dir", tmp_path / "saved", program, *words,
                            **{"cwd": tmp_path, **more})
    return run


def started_afresh(job, total):
    return (job.status, job.stdout, job.stderr) == (0, f"sum {total}\n", "")


def resumed(job, total):
    return (job.status, job.stdout) == (0, f"sum {total}\n") and job.stderr.count("resuming from version") == 1


def was_refused(job, *named):
    return job.status and not job.stdout and all(str(words) in job.stderr for words in (*named, "--checkpoint-adopt"))


def test_other_arguments_are_refused_until_they_are_adopted(add):
    assert started_afresh(job := add(3), 12), job
    assert was_refused(job := add(7), "`adder 3`", "`adder 7`"), job
    assert resumed(job := add(3), 12), job
    assert resumed(job := add(7, options=["-n", 2, "--checkpoint-adopt"]), 12), job
    assert resumed(job := add(7), 12), job
    assert was_refused(job := add(3), "`adder 3`", "`adder 7`"), job


@pytest.mark.parametrize("first, second, named", [
    (["a b"], ["a", "b"], "`adder 'a b'`"), (["x" * 5000, 1], ["x" * 5000, 2], "xxx...`"), ([], [""], "`adder ''`"),
    (["\033[2J"], [], "`adder '")], ids=["split", "long", "empty", "escape"])
def test_every_byte_of_the_arguments_counts(first, second, named, add):
    assert add(*first).status == 0
    assert was_refused(job := add(*second), named) and "\033" not in job.stderr, job


@pytest.mark.parametrize("how", ["careless", "fresh"])
def test_another_command_cannot_write_over_a_checkpoint(how, add, tmp_path):
    add(3)
    before = sorted(tmp_path.glob("saved/sum/*"))
    assert "--checkpoint-adopt" in (job := add(7, how)).stderr and "sum 12" not in job.stdout, job
    assert sorted(tmp_path.glob("saved/sum/*")) == before


def test_another_program_is_refused_also_by_the_local_calls(add):
    add(3)
    job = add("sum", program=jobs.program("faults/checkpoint/newest"))
    assert was_refused(job, "`adder 3`", "`newest sum`"), job


def test_commands_with_names_of_their_own_share_a_directory(add):
    assert started_afresh(job := add(3, "name=a"), 12), job
    assert started_afresh(job := add(7, "name=b"), 28), job
    assert resumed(job := add(3, "name=a"), 12), job


def test_the_same_command_resumes_from_anywhere_with_any_options_and_a_rebuilt_program(add, tmp_path):
    add(3)
    (tmp_path / "new").mkdir()
    with open(shutil.copy(ADDER, tmp_path / "new"), "ab") as rebuilt:
        rebuilt.write(b"\0")
    job = add(3, program="./adder", cwd=tmp_path / "new", env={"JOB_ID": "2"},
              options=["-n", 2, "--virtual-nodes", 2, "--on-failure", "restart", "-x", "A=1"])
    assert resumed(job, 12), job


def test_a_program_behind_a_wrapper_may_be_rebuilt(add, tmp_path):
    program = shutil.copy(ADDER, tmp_path)
    add(program, 3, program="env")
    with open(program, "ab") as rebuilt:
        rebuilt.write(b"\0")
    assert resumed(job := add(program, 3, program="env"), 12), job


def test_a_redirected_input_counts_by_its_contents(add, tmp_path):
    def add_from(name, text):
        (tmp_path / name).write_text(text)
        with open(tmp_path / name) as file:
            return add(stdin=file)

    assert started_afresh(job := add_from("first", "3\n"), 12), job
    assert was_refused(job := add_from("second", "7\n"), tmp_path / "first", tmp_path / "second"), job
    assert was_refused(job := add_from("first", "7\n"), "standard input"), job
    assert was_refused(job := add(), "reading nothing"), job
    assert resumed(job := add_from("copy", "3\n"), 12), job


def test_a_here_document_counts_and_still_reaches_the_program(add):
    def add_from(text):
        reading, writing = os.pipe()
        os.write(writing, text)
        os.close(writing)
        with open(reading) as pipe:
            return add(stdin=pipe)

    assert started_afresh(job := add_from(b"3\n"), 12), job
    assert was_refused(job := add_from(b"7\n"), "a pipe"), job
    assert resumed(job := add_from(b"3\n"), 12), job


@pytest.mark.parametrize("word", ["input", "--in=input"])
def test_a_file_that_an_argument_names_counts_by_its_contents(word, add, tmp_path):
    (tmp_path / "input").write_text("3\n")
    assert started_afresh(job := add(word), 12), job
    (tmp_path / "input").write_text("7\n")
    assert was_refused(job := add(word), tmp_path / "input"), job
    (tmp_path / "input").write_text("3\n")
    assert resumed(job := add(word), 12), job


def test_a_file_that_a_shell_command_names_counts_too(add, tmp_path):
    words = "-c", f"{ADDER} <input | tee -a log"
    (tmp_path / "input").write_text("3\n")
    for _ in range(3):
        assert (job := add(*words, program="sh")).stdout == "sum 12\n", job
    (tmp_path / "input").write_text("7\n")
    assert was_refused(job := add(*words, program="sh"), tmp_path / "input"), job


@pytest.mark.parametrize("exists", [False, True])
def test_a_file_that_the_job_writes_is_no_input(exists, add, tmp_path):
    if exists:
        (tmp_path / "log").write_text("an old line\n")
    add(3, "log=log")
    for _ in range(2):
        assert resumed(job := add(3, "log=log"), 12), job
