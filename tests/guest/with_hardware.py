"""What clusters have and this machine lacks, in an emulated guest. GUEST_TESTS names more tests for each to run."""

import os
import re
import shlex

import pytest

from support import guest, jobs

SOFT_ROCE = """ulimit -l unlimited
ip link add v0 up type veth peer name v1
ip link set v1 up
ip address add 10.9.0.1/24 dev v0
rdma link add rxe0 type rxe netdev v0
export UCX_UD_VERBS_ETH_DGID_CHECK=n
"""


def runs_of(*patterns, needing=""):
    """The mpiexec options, program and arguments of the RUN lines that contain `needing`."""
    for source in sorted(path for pattern in patterns for path in (jobs.ROOT / "tests").glob(pattern)):
        for line in re.findall(f"^// RUN: (.*{needing}.*)$", source.read_text(), re.MULTILINE):
            options, _, arguments = re.sub(r"HOLDFAST_(NETWORK|RDMA)=\w+| => \d+$", "", line).partition(" -- ")
            yield options, jobs.program(str(source.relative_to(jobs.ROOT / "tests").with_suffix(""))), arguments


def check_in_guest(folder, setup, runs, modules=(), prefix=""):
    """A run passes if it says that it has finished, and exits with 0."""
    commands = list(dict.fromkeys(
        " ".join(["env", *(word for word in options.split() if "=" in word and word.isupper()), prefix, "timeout 300",
                  str(jobs.MPIEXEC), "--node-timeout 60",
                  *(word for word in options.split() if not ("=" in word and word.isupper())), program,
                  arguments]) for options, program, arguments in runs))
    script = setup + "cd /var/tmp\n" + "".join(
        f"{command} >/run/said 2>&1 </dev/null && grep -q finished /run/said && echo ran ||\n"
        f"{{ echo failed: {shlex.quote(command)}; tail /run/said; }}\n" for command in commands)
    with guest.Guest(folder, script, modules=modules).boot(processors=2) as machine:
        said = machine.wait(120 * len(commands) + 300).stdout
        assert len(re.findall(r"ran\s*$", said, re.MULTILINE)) == len(commands) > 0, said
        print(f"{len(commands)} runs")


def more_runs(needing=""):
    return runs_of(*os.environ.get("GUEST_TESTS", "").split(), needing=needing)


@pytest.mark.parametrize("network", ["ucx", "ofi"])
def test_soft_roce(network, tmp_path):
    stopped = "-n 3 --virtual-nodes 3", jobs.program("faults/transport/fences"), "stopped"
    runs = [*runs_of("faults/transport/fabric.c", "faults/transport/fences.c"), stopped, *more_runs("--virtual-nodes")]
    check_in_guest(tmp_path, SOFT_ROCE + f"export HOLDFAST_NETWORK={network}\n",
                   [(" ".join(options.split()), *rest) for options, *rest in runs],
                   ["veth", "crc32_generic", "rdma_rxe", "rdma_ucm"])


def test_files_on_nfs_through_two_clients(tmp_path):
    script = f"{jobs.ROOT}/tests/guest/nfs.sh {jobs.BUILD}"
    with guest.Guest(tmp_path, script, modules=["veth", "nfsd", "nfsv4"]).boot(processors=2) as machine:
        passed = "it passed" in machine.wait(900).stdout
        assert passed, machine.stdout


def test_yama_forbids_reading_other_processes(tmp_path):
    runs = [*runs_of("mpi/p2p/sizes.c", "mpi/rma/semantics.c"), *more_runs()]
    check_in_guest(tmp_path, "echo 1 >/proc/sys/kernel/yama/ptrace_scope\n", runs,
                   prefix="setpriv --bounding-set -sys_ptrace")
