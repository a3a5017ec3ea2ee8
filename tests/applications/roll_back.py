"""Prebuilt programs outlive two hosts, and a suspension, with the results of an undisturbed run.
`make applications` runs this."""

import os
import re
from pathlib import Path

import pytest

from support import holdfast, hosts, jobs, unchanged

HERE = Path(__file__).resolve().parent
INSTALLED = Path(os.environ["APPLICATION_DIR"])
PROGRAMS = {"lammps": [INSTALLED / "lammps" / "bin" / "lmp", "-log", "none"],
            **{name: [INSTALLED / "python" / "bin" / "python", "-B", HERE / "long_run.py", name]
               for name in ("numpy", "h5py", "petsc4py")}}


def start(network, folder, slots, *words):
    folder.mkdir(exist_ok=True)
    with (HERE / "plain_melt.in").open() as text:
        command = [jobs.MPIEXEC, "--agent", hosts.AGENT, "--host", slots, "--retry-hosts", "never", *words]
        return jobs.Job(network.command(0, *command), cwd=folder, stdin=text, env={"OMP_NUM_THREADS": "1"})


def results(folder, *runs):
    assert runs[-1].wait().status == 0, runs[-1]
    return re.findall(r"(?m)^step \d+: .*", "".join(run.stdout for run in runs)), unchanged.files_in(folder)


@pytest.mark.parametrize("name", PROGRAMS)
def test_rollback_and_resume(name, network, tmp_path):
    slots, command = "host0:1,host1:2,host2:1,host3:2", ["-n", 4, *PROGRAMS[name]]
    client = holdfast.Client(network.command(0))
    with start(network, tmp_path / "calm", slots, *command) as calm:
        expected = results(tmp_path / "calm", calm)
    assert len(expected[0]) >= 300

    with start(network, tmp_path / "hit", slots, "--on-failure", "rollback", *command) as hit:
        for host in 1, 2:
            hit.wait_for_output("\nstep", hit.stdout.count("\nstep") + 30)
            client.text("snapshot")
            hit.wait_for_output("\nstep", hit.stdout.count("\nstep") + 20)
            network.kill(host)
        assert results(tmp_path / "hit", hit) == expected
    assert hit.stderr.count("rolling the job back") == 2, hit

    with start(network, tmp_path / "suspended", slots, *command) as first:
        first.wait_for_output("\nstep", 50)
        client.text("suspend", client.json("jobs")[-1]["id"], "--to", tmp_path / "saved")
        assert first.wait().status == unchanged.SUSPENDED, first
    with start(network, tmp_path / "suspended", "host0:2,host3:2", "--resume", tmp_path / "saved") as last:
        assert results(tmp_path / "suspended", first, last) == expected
