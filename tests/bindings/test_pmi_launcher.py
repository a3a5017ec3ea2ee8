"""Our programs under a launcher that serves PMI, as MPICH's Hydra does. A stand-in plays the launcher."""

import contextlib
import socket
import threading

import pytest

from support import jobs

PROGRAM = r"""#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, size, sum, neighbours;
    MPI_Comm node;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    printf("%d of %d, sum %d, %d here\n", rank, size, sum, neighbours);
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pmi")
    (folder / "sum.c").write_text(PROGRAM)
    assert jobs.run(jobs.BUILD / "bin" / "mpicc", "sum.c", "-o", "sum", cwd=folder).status == 0
    return folder / "sum"


def serve(connection, store, barrier, job_name):
    with connection, connection.makefile("r") as requests:
        for line in requests:
            assert len(line) < 1024
            fields = dict(word.split("=", 1) for word in line.split())
            command, key = fields["cmd"], fields.get("key")
            if command == "abort":
                return
            if command == "put":
                store[key] = fields["value"]
            if command == "barrier_in":
                barrier.wait()
            reply = {"init": "response_to_init pmi_version=1 pmi_subversion=1 rc=0", "put": "put_result rc=0",
                     "get_my_kvsname": f"my_kvsname kvsname={job_name}", "get_appnum": "appnum appnum=0",
                     "get": f"get_result rc=0 value={store[key]}" if key in store else "get_result rc=-1",
                     "barrier_in": "barrier_out", "finalize": "finalize_ack"}[command]
            connection.sendall(f"cmd={reply}\n".encode())


def launch(commands, mapping, job_name, **variables):
    store, barrier = {"PMI_process_mapping": mapping}, threading.Barrier(len(commands), timeout=jobs.TIME_LIMIT_S)
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank, command in enumerate(commands):
            ours, theirs = socket.socketpair()
            threading.Thread(target=serve, args=(ours, store, barrier, job_name), daemon=True).start()
            with theirs:
                env = {"PMI_FD": str(theirs.fileno()), "PMI_RANK": str(rank), "PMI_SIZE": str(len(commands))}
                ranks.append(stack.enter_context(jobs.Job(command, {**env, **variables}, pass_fds=[theirs.fileno()])))
        for job in ranks:
            job.wait().wait_until_gone()
    return ranks


@pytest.mark.parametrize("policy", ["abort", "continue"])
def test_the_ranks_make_one_job(program, policy, tmp_path):
    ranks = launch([[program]] * 3, "(vector,(0,1,1))", tmp_path, HOLDFAST_ON_FAILURE=policy)
    assert [(job.status, job.stdout, job.stderr) for job in ranks] == \
        [(0, f"{rank} of 3, sum 3, 3 here\n", "") for rank in range(3)]


@pytest.mark.parametrize("mapping, hosts", [
    ("(vector,(0,2,1))", [0, 1, 0, 1, 0]), ("(vector,[(0,2,1)]x2,(2,1,1))", [0, 1, 0, 1, 2])])
def test_they_do_so_on_several_hosts(program, network, mapping, hosts, tmp_path):
    # The long argument travels between the nodes in several values.
    ranks = launch([network.command(host, program, "x" * 2000) for host in hosts], mapping, tmp_path)
    assert [(job.status, job.stdout) for job in ranks] == \
        [(0, f"{rank} of 5, sum 10, {hosts.count(host)} here\n") for rank, host in enumerate(hosts)], ranks


def test_a_launcher_that_cannot_be_joined_gets_an_error_that_names_the_cure(program, tmp_path):
    failed = launch([[program]] * 2, "(vector,[(0,1", tmp_path)
    failed += [jobs.run(program, env=variables) for variables in (
        {"PMI_RANK": "0", "PMI_SIZE": "2", "PMI_FD": "99"}, {"PMI_PORT": "localhost:1", "PMI_ID": "0"})]
    assert all(job.status and not job.stdout and "Holdfast's mpiexec" in job.stderr for job in failed), failed


def test_tasks_of_srun_without_pmi_are_told_that_they_are_alone(program):
    job = jobs.run(program, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert job.status == 0 and job.stdout.startswith("0 of 1") and "--mpi=pmix" in job.stderr, job
