"""The systemd unit, without a running systemd."""

import os
import re
import shlex
import shutil

import pytest

from support import holdfast, jobs, standing

UNIT = (jobs.ROOT / "daemon" / "main" / "holdfastd.service").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_understands_the_unit(tmp_path):
    unit = tmp_path / "holdfastd.service"
    unit.write_text(UNIT.replace("=holdfastd ", f'="{standing.HOLDFASTD}" '))
    job = jobs.run("systemd-analyze", "verify", "--man=no", unit)
    assert job.status == 0 and "holdfastd" not in job.stderr, job


def test_its_command_serves_jobs_at_the_default_paths_and_stops_cleanly():
    private = ["unshare", "--mount", "--net", *(["--map-root-user"] if os.geteuid() else []), "sh", "-ec"]
    empty = "ip link set lo up; for folder in /run /var/lib /etc; do mount -n -t tmpfs none $folder; done"
    env = {"PATH": f"{jobs.BUILD / 'bin'}:/usr/sbin:/usr/bin:/sbin:/bin"}
    if (job := jobs.run(*private, empty, env=env)).status:
        pytest.skip(f"cannot make an empty system: {job.stderr.strip()}")
    setup = ("mkdir /etc/holdfast; holdfast keygen /etc/holdfast/key; "
             "echo 'join = 127.0.0.1' >/etc/holdfast/holdfastd.conf")
    command = shlex.split(re.search(r"^ExecStart=(.*)", UNIT, re.MULTILINE)[1])
    with jobs.Job([*private, f'{empty}; {setup}; cd /; exec "$@"', "sh", *command], env=env) as daemon:
        jobs.wait_until(lambda: daemon.status is not None or standing.RUNNING in daemon.stderr, "the daemon to run")
        root = f"/proc/{daemon.process.pid}/root"
        job = jobs.mpiexec("-n", 1, "echo", "served", env={"HOLDFAST_SOCKET": root + holdfast.SYSTEM_SOCKET}, cwd="/")
        assert job.stdout == "served\n", (job, daemon)
        jobs.wait_until(lambda: os.path.exists(f"{root}/var/lib/holdfast/cluster"), "the state to be saved")
        daemon.process.terminate()
        assert daemon.wait().status == 0, daemon
