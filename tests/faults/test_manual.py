"""The code blocks of surviving.md, checkpoints.md, one-sided.md and io.md, built and run as they stand."""

import array
import functools
import os
import re

import pytest

from support import jobs, manual

NODES = ["-n", 4, "--virtual-nodes", 4]
COMMANDS = {"examples/ring_files": "surviving.md", "examples/ring_repair": "surviving.md",
            "--checkpoint-dir": "checkpoints.md"}
TESTED = {"surviving.md": ["examples/ring_files", "examples/ring_repair", "MPIX_Win_restore", "MPIX_Comm_rejoin"],
          "checkpoints.md": ["MPIX_Comm_restore", "--checkpoint-parity", "--checkpoint-dir"],
          "one-sided.md": ["MPI_Fetch_and_op", "repair(target)"], "io.md": ["MPI_File_open"]}

REPAIR_EXAMPLE = """
#define main unused
#include "examples/ring_repair.c"
#undef main
"""
# Rank 2 dies in the 25th step of its first life.
DYING = """
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <mpi.h>
static int pause_or_die(void)
{
    static int steps_taken;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (++steps_taken == 25 && rank == 2 && !strcmp(getenv("HOLDFAST_RESTARTS"), "0"))
        raise(SIGKILL);
    return 0;
}
#define usleep(pause) pause_or_die()
"""
# The ring's exchange, by calls that report their errors in statuses.
BY_WAITALL = """
int MPI_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int tag, int from, int tag_in,
                         MPI_Comm comm, MPI_Status *status)
{
    static uint64_t out, in;
    MPI_Request requests[2];
    memcpy(&out, buffer, sizeof out);
    MPI_Irecv(&in, getenv("TRUNCATE") ? 0 : count, type, from, tag_in, comm, &requests[0]);
    MPI_Isend(&out, count, type, to, tag, comm, &requests[1]);
    int error = MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++)
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
    memcpy(buffer, &in, sizeof in);
    return error;
}
"""


def build(folder, before, *body):
    return manual.build(f"#include <mpi.h>\n#include <stdio.h>\n{before}\nint main(int argc, char **argv)\n{{\n"
                        + "\n".join(["MPI_Init(&argc, &argv);", *body, "return MPI_Finalize();\n}\n"]), folder)


def answer_of(job):
    assert job.status == 0, job
    return re.findall(r"^answer (\w+)$", job.stdout, re.MULTILINE)[-1]


@functools.cache
def expected(steps):
    return answer_of(jobs.mpiexec("-n", 4, jobs.BUILD / "examples" / "ring_checkpoint", steps, 0))


@pytest.mark.parametrize("page", TESTED)
def test_every_block_has_a_test(page):
    assert not manual.untested(page, *TESTED[page])


def run_in_checkout(command, folder):
    (folder / "build").symlink_to(jobs.BUILD)
    return jobs.run("sh", "-ec", command, cwd=folder, env={"PATH": f"{jobs.BUILD}/bin:{os.environ['PATH']}"})


@pytest.mark.parametrize("example", COMMANDS)
def test_the_commands(example, tmp_path):
    command = manual.block(COMMANDS[example], example)
    job = run_in_checkout(command, tmp_path)
    assert answer_of(job) == expected(2000) and ("was lost" in job.stderr) == ("--inject" in command), job


def test_parity(tmp_path):
    job = run_in_checkout(manual.block("checkpoints.md", "--checkpoint-parity"), tmp_path)
    undisturbed = jobs.mpiexec("-n", 6, jobs.BUILD / "examples" / "ring_checkpoint", 2000, 0)
    assert answer_of(job) == answer_of(undisturbed) and job.stderr.count("was lost") == 2, job


def test_state_that_changes_size(tmp_path):
    move = """
static char *move(char *particles, MPI_Aint *bytes, int step)
{
    pause_or_die();
    particles = realloc(particles, *bytes + 1000);
    memset(particles + *bytes, step, 1000);
    *bytes += 1000;
    return particles;
}"""
    program = build(tmp_path, DYING + move, "char *particles = NULL; MPI_Aint bytes = 0; int step = 0, steps = 60;",
                    "MPI_Comm comm = MPI_COMM_WORLD; MPI_Count version; long sum = 0;",
                    manual.block("checkpoints.md", "MPIX_Comm_restore"),
                    "while (bytes) sum += particles[--bytes];",
                    'free(particles); printf("version %d sum %ld\\n", (int)version, sum);')
    job = jobs.mpiexec(*NODES, "--on-failure", "restart", program)
    assert job.stdout == f"version 60 sum {1000 * sum(range(60))}\n" * 4 and "restart" in job.stderr, job


def test_step_2(tmp_path):
    program = build(tmp_path, DYING + '#include "examples/ring.h"',
                    "static struct state state; MPI_Win win; MPI_Count version; uint64_t answer;",
                    "read_arguments(argc, argv); begin(&state, MPI_COMM_WORLD);",
                    manual.block("surviving.md", "MPIX_Win_restore"),
                    "MPI_Win_free(&win); find_answer(&state, MPI_COMM_WORLD, &answer);",
                    'say_answer(answer, MPI_COMM_WORLD); printf("last version %d\\n", (int)version);')
    job = jobs.mpiexec(*NODES, "--on-failure", "restart", program, 50)
    assert answer_of(job) == expected(50) and "last version 5" in job.stdout and "restart" in job.stderr, job


def build_step_3(folder, exchange):
    return build(folder, DYING + REPAIR_EXAMPLE + exchange,
                 "MPI_Comm comm; uint64_t answer = 0; read_arguments(argc, argv);",
                 manual.block("surviving.md", "MPIX_Comm_rejoin"), "say_answer(answer, comm);")


@pytest.mark.parametrize("exchange", ["", BY_WAITALL], ids=["blocking", "waitall"])
def test_step_3(exchange, tmp_path):
    job = jobs.mpiexec(*NODES, "--on-failure", "continue", build_step_3(tmp_path, exchange), 50)
    assert answer_of(job) == expected(50) and "resumed at step 20" in job.stdout, job


def test_step_3_does_not_repair_a_bug_for_ever(tmp_path):
    job = jobs.mpiexec(*NODES, "--on-failure", "continue", build_step_3(tmp_path, BY_WAITALL), env={"TRUNCATE": "1"})
    assert job.status and "MPI_Abort" in job.stderr, job


def test_the_tickets(tmp_path):
    program = build(tmp_path, "", manual.block("one-sided.md", "MPI_Fetch_and_op"), 'printf("%ld\\n", ticket);')
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, program)
    assert (job.status, sorted(job.stdout.split())) == (0, list("0123")), job


def test_the_repair_of_a_broken_lock(tmp_path):
    before = """
#include "tests/support/faults.h"
#include "tests/support/windows.h"
static struct window window;
static void repair(int target)
{
    add_now(&window, target, 1, 1);
}"""
    program = build(tmp_path, before, """
window = make_window(ALLOCATED, 2 * sizeof(long));
MPI_Win win = window.win;
int target = 0;
if (window.rank == 3 && !MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win))
    add_now(&window, target, 0, 1);
return_errors();
meet(MPI_COMM_WORLD);
die_if(window.rank == 3);""", manual.block("one-sided.md", "repair(target)"), """
printf("%d: %ld %ld\\n", error, add_now(&window, target, 0, 0), add_now(&window, target, 1, 0));
MPI_Win_unlock(target, win);
MPI_Win_free(&win);""")
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, "--on-failure", "continue", program)
    assert (job.status, job.stdout) == (0, "0: 1 1\n" * 3), job


def test_the_file(tmp_path):
    program = build(tmp_path, "", "int rank, count = 2; MPI_Comm_rank(MPI_COMM_WORLD, &rank);",
                    "double values[] = {2 * rank, 2 * rank + 1};", manual.block("io.md", "MPI_File_open"))
    job = jobs.mpiexec("-n", 4, "--virtual-nodes", 2, program, cwd=tmp_path)
    assert job.status == 0 and (tmp_path / "values").read_bytes() == array.array("d", range(8)).tobytes(), job
