"""Checkpoints under a real memory limit and through power cuts, a snapshot on another kernel, and the package
under systemd. `make check-guest` runs this."""

import os
import random
import re
import shutil
import sys
import time

import pytest

from support import guest, holdfast, jobs, unchanged, upgrading

CHAINS = 2
VERIFY_AND_GO_ON = f"""
[ ! -e /var/tmp/saved ] || {holdfast.HOLDFAST} checkpoints /var/tmp/saved --verify >/run/listed
cat /run/listed || true
echo loop >/run/orders
{jobs.MPIEXEC} -n 3 --virtual-nodes 2 --node-timeout 60 --checkpoint-dir /var/tmp/saved \\
    {jobs.program("faults/checkpoint/driven")} 1500000 /run/orders &
until ls /var/tmp/saved/state 2>/dev/null | grep -qv partial; do sleep 0.1; done
sync /var/tmp/saved/state
echo "has a version"
wait
"""


@pytest.mark.parametrize("keeping", ["", "--checkpoint-parity 2+1"])
def test_a_job_that_fills_most_of_its_cgroup_loses_a_node_and_resumes(keeping, tmp_path):
    script = f"PYTHONPATH={jobs.ROOT}/tests {sys.executable} -B {jobs.ROOT}/tests/guest/crowded.py {keeping}"
    with guest.Guest(tmp_path, script).boot() as machine:
        assert "it passed" in machine.wait(600).stdout, machine
        print(*re.findall(r"MiB on disk: \d+", machine.stdout))


@pytest.mark.parametrize("chain", range(CHAINS))
def test_a_power_cut_always_leaves_a_version_that_verifies(chain, tmp_path):
    chance = random.Random(int(os.environ.get("SEED", 0)) + chain)
    system, restored, torn = guest.Guest(tmp_path, VERIFY_AND_GO_ON), [], 0
    for cut in range(int(os.environ["POWER_CUTS"]) // CHAINS + 1):
        with system.boot() as machine:
            # The serial line is slow, so wait for the end of each rank's line.
            machine.wait_for_output(" step ", 3)
            machine.wait_for_output("has a version")
            restored.append(int(re.search(r"ready 0 daemon \d+ version (\d+)", machine.stdout)[1]))
            assert not cut or re.search(rf"state +{restored[-1]} +verified", machine.stdout), machine
            torn += "partial" in machine.stdout
            time.sleep(chance.uniform(0, 2))
    assert restored == sorted(restored) and restored[-1] > restored[1]
    print(f"resumed from {restored}; {torn} cuts left a partial version")


def test_a_snapshot_resumes_on_another_kernel_clock_and_processor(tmp_path):
    # The guest sees the build's folder, and not the test's own.
    saved, command = guest.UNPACKED / "saved", [unchanged.PROGRAM, 300, 5000, "threads", "windows", "spin"]
    shutil.rmtree(saved, ignore_errors=True)
    layout = ["-n", 2, "--virtual-nodes", 2]
    expected = jobs.mpiexec(*layout, *command).stdout
    first = jobs.mpiexec(*layout, "--checkpoint-dir", saved, "--suspend-after", 1, *command, cwd=jobs.ROOT,
                         env={"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-XSAVEC,-RTM"})
    assert first.status == unchanged.SUSPENDED and first.stdout, first
    script = f"cp -a {saved} /var/tmp; {jobs.MPIEXEC} --node-timeout 60 --resume /var/tmp/saved </dev/null"
    with guest.Guest(tmp_path, script).boot() as machine:
        assert "it passed" in machine.wait(600).stdout, machine
    assert first.stdout.splitlines() + re.findall(r"(?:step \d+:|result) \w+", machine.stdout) == expected.splitlines()


def test_the_package_starts_reloads_and_upgrades_under_systemd_and_limits_jobs(tmp_path):
    (package,) = jobs.BUILD.glob("holdfast_*.deb")
    tree, later = tmp_path / "tree", guest.UNPACKED / "later.deb"
    guest.tool("dpkg-deb", "--raw-extract", package, tree)
    guest.tool("strip", "-o", tree / "usr/lib/holdfast/bin/holdfastd", upgrading.NEXT)
    guest.tool("sed", "-i", "s/^Version: .*/&.1/", tree / "DEBIAN/control")
    guest.tool("dpkg-deb", "-Znone", "--build", tree, later)
    script = f"exec sh -x {jobs.ROOT}/tests/guest/service.sh {package} {later}"
    with guest.Guest(tmp_path, script, with_systemd=True).boot() as machine:
        passed = "it passed" in machine.wait(900).stdout
        assert passed, machine.stdout
