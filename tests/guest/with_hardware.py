"""What clusters have and this machine lacks, in an emulated guest. GUEST_TESTS names more tests for each to run."""

import os
import re

import pytest

from support import guest, jobs
from support.guest_runs import check_in_guest, runs_of

SOFT_ROCE = """ulimit -l unlimited
ip link add v0 up type veth peer name v1
ip link set v1 up
ip address add 10.9.0.1/24 dev v0
rdma link add rxe0 type rxe netdev v0
export UCX_UD_VERBS_ETH_DGID_CHECK=n
"""


def more_runs(needing=""):
    return runs_of(*os.environ.get("GUEST_TESTS", "").split(), needing=needing)


@pytest.mark.parametrize("network", ["ucx", "ofi"])
def test_soft_roce(network, tmp_path):
    stopped = "-n 3 --virtual-nodes 3", jobs.program("faults/transport/fences"), "stopped"
    runs = [*runs_of("faults/transport/fabric.c", "faults/transport/fences.c"), stopped, *more_runs("--virtual-nodes")]
    check_in_guest(tmp_path, SOFT_ROCE + f"export HOLDFAST_NETWORK={network}\n",
                   [(re.sub(r"HOLDFAST_(NETWORK|RDMA)=\w+", "", options), *rest) for options, *rest in runs
                    if "HOLDFAST_NETWORK=tcp" not in options],
                   ["veth", "crc32_generic", "rdma_rxe", "rdma_ucm"])


def test_files_on_nfs_through_two_clients(tmp_path):
    script = f"{jobs.ROOT}/tests/guest/nfs.sh {jobs.BUILD}"
    image = guest.Guest(tmp_path, script, modules=["veth", "nfsd", "nfsv4"])
    with image.boot(processors=2, kernel_options="norandmaps") as machine:
        passed = "it passed" in machine.wait(900).stdout
        assert passed, machine.stdout


def test_yama_forbids_reading_other_processes(tmp_path):
    runs = [*runs_of("mpi/p2p/sizes.c", "mpi/rma/semantics.c"), *more_runs()]
    check_in_guest(tmp_path, "", runs)
