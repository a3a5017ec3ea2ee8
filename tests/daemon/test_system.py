"""The default paths, and the manual's commands, on a machine of the test's own: its /etc, /run and /var/lib are empty,
and its network is loopback alone."""

import contextlib
import os
import re
import shlex
import shutil

import pytest

from support import holdfast, jobs, manual, standing

SET_UP = manual.block("daemon.md", "systemctl enable")
USERS = ["--map-root-user"] if os.geteuid() else []
EMPTY = """ip link set lo up; for folder in /run /var/lib /etc; do mount -n -t tmpfs none $folder; done
           hostname a; echo '127.0.0.1 localhost a b c' >/etc/hosts; echo made; exec sleep 999"""


class Machine:
    def __init__(self, pid, folder):
        self.folder, self.root = folder, f"/proc/{pid}/root"
        self.prefix = ["nsenter", f"--target={pid}", *(["--user", "--preserve-credentials"] if USERS else []),
                       "--mount", "--net", "--uts", f"--wdns={folder}"]
        self.env = {"PATH": f"{folder}:{jobs.BUILD / 'bin'}:/usr/sbin:/usr/bin:/sbin:/bin", "HOLDFAST_SOCKET": ""}

    def start(self, script):
        return jobs.Job([*self.prefix, "sh", "-ec", script], env=self.env)

    def run(self, script):
        with self.start(script) as job:
            return job.wait()

    @contextlib.contextmanager
    def daemon(self, script="exec holdfastd"):
        with self.start(script) as job:
            jobs.wait_until(lambda: job.status is not None or standing.RUNNING in job.stderr, lambda: job, 30)
            assert job.status is None, job
            yield job


@pytest.fixture
def machine(tmp_path):
    with jobs.Job(["unshare", "--mount", "--net", "--uts", *USERS, "sh", "-ec", EMPTY],
                  env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}) as holder:
        jobs.wait_until(lambda: holder.status is not None or holder.stdout, "the machine")
        if holder.status is not None:
            pytest.skip(f"cannot make an empty system: {holder.stderr.strip()}")
        yield Machine(holder.process.pid, tmp_path)


def test_a_bare_daemon_reads_the_installed_config_file(machine):
    machine.run("mkdir /etc/holdfast; holdfast keygen /etc/holdfast/key")
    assert "name = a\n" in machine.run("holdfastd --show-config").stdout
    machine.run("printf 'name = filed\\nslots = 7\\n' >/etc/holdfast/holdfastd.conf")
    shown = machine.run("holdfastd --slots 5 --show-config").stdout
    assert "name = filed\n" in shown and "slots = 5\n" in shown
    assert "name = a\n" in machine.run("holdfastd --config /dev/null --show-config").stdout
    with machine.daemon():
        assert machine.run("holdfast nodes").stdout.splitlines()[1].split()[:4] == ["filed", "up", "1", "7"]
    job = machine.run("ln -sf /missing /etc/holdfast/holdfastd.conf; holdfastd")
    assert job.status == 2 and "cannot read /etc/holdfast/holdfastd.conf" in job.stderr, job


def assert_all_refuse(machine):
    for command in ("holdfast jobs", "holdfast jobs --json", "holdfast metrics", "holdfast status", "holdfast nodes",
                    "holdfast events", "holdfast top", "holdfast why", "holdfast drain a", "mpiexec -n 1 echo ran"):
        job = machine.run(command)
        assert job.status == 1 and not job.stdout and "but its daemon at /run/holdfast/socket" in job.stderr, job


@pytest.mark.parametrize("sign", ["holdfastd.conf", "key"])
def test_a_configured_daemon_that_is_down_is_an_error(machine, sign):
    job = machine.run("mkdir /etc/holdfast; holdfast jobs; mpiexec -n 1 echo ran")
    assert job.status == 0 and job.stdout.endswith("ran\n"), job
    machine.run(f"touch /etc/holdfast/{sign}")
    assert_all_refuse(machine)
    with machine.start("exec mpiexec --virtual-nodes 1 -n 1 --job-name mine sh -c 'echo ran; exec sleep 99'") as job:
        job.wait_for_output("ran")
        assert "mine" in machine.run("holdfast jobs --private").stdout
        assert machine.run("holdfast ranks mine").status == 0
        assert_all_refuse(machine)


def test_so_is_a_killed_daemon_that_had_only_flags(machine):
    with machine.daemon("holdfast keygen key; exec holdfastd --key key") as daemon:
        daemon.process.kill()
        daemon.wait()
    assert_all_refuse(machine)


def outline(text):
    """Without what differs from run to run."""
    return re.sub(r"\b[0-9a-f]{12}\b|\d+ (ms|min|s)\b( \d+ s)?|user \d+", "_", text)


def test_the_manual_sets_up_a_cluster_and_runs_it(machine):
    unit = (jobs.ROOT / "daemon" / "main" / "holdfastd.service").read_text()
    (machine.folder / "systemctl").write_text(f"#!/bin/sh\nexec {re.search(r'^ExecStart=(.*)', unit, re.M)[1]}\n")
    (machine.folder / "solver").write_text('#!/bin/sh\n[ "$HOLDFAST_RANK" != 63 ] || echo solved\n')
    for script in "systemctl", "solver":
        (machine.folder / script).chmod(0o755)
    # Two of the three seeds are enough. Each has an address, a socket and a state of its own.
    hosts = "printf '127.0.0.1 a\\n127.0.0.2 b\\n127.0.0.3 c\\n' >/etc/hosts"
    set_up = SET_UP.replace("\nsystemctl", "\necho 'listen = a' >>/etc/holdfast/holdfastd.conf\nsystemctl")
    other = ("until grep -qs listen /etc/holdfast/holdfastd.conf; do sleep 0.01; done; "
             "exec holdfastd --name b --listen b --slots 64 --socket /run/b --state-dir /var/lib/b")
    with machine.start(other), machine.daemon(f"umask 077; {hosts}\n{set_up}"):
        assert os.stat(f"{machine.root}/etc/holdfast").st_mode & 0o777 == 0o755
        jobs.wait_until(lambda: "b" in machine.run("holdfast nodes").stdout, "both nodes")
        session = manual.block("administration.md", "holdfast nodes")
        job = machine.run("\n".join(re.findall(r"^\$ (.*)", session, re.M)))
        assert job.status == 0 and job.stdout.endswith("solved\n"), job
        assert job.stdout.splitlines()[0].split() == session.splitlines()[1].split()[:-1]  # none has a reason
        for words in "holdfast rekey", "holdfast upgrade":
            job = machine.run("set -e\n" + re.sub("^apt .*", "", manual.block("daemon.md", words)))
            assert job.status == 0 and not job.stderr, job


def test_the_manual_shows_a_config_file_that_is_accepted(tmp_path):
    (tmp_path / "conf").write_text(manual.block("daemon.md", "slots = 64"))
    job = jobs.run(standing.HOLDFASTD, "--config", tmp_path / "conf", "--show-config")
    assert "join = c:7477\n" in job.stdout and 'state-dir = "/srv/holdfast state"\n' in job.stdout, job


def test_the_manual_shows_what_why_prints(machine):
    command, _, shown = manual.block("administration.md", "holdfast why").partition("\n")
    with machine.start(f"exec mpiexec --virtual-nodes 1 -n 4 {shlex.quote(holdfast.HUNG)} barrier") as job:
        job.wait_for_output("ready", 4)
        expected = outline(shown).replace("n03", "node0").replace("MPI_Allreduce", "MPI_Barrier")
        jobs.wait_until(lambda: outline(machine.run(command[2:]).stdout) == expected, expected, 30)


def test_the_manual_shows_what_a_hang_timeout_prints(machine):
    command, _, shown = manual.block("administration.md", "--hang-timeout 10m").partition("\n")
    shutil.copy(jobs.program("admin/patient"), machine.folder / "solver")
    job = machine.run(command[2:].replace("10m", "1s").replace("-n 64", "-n 4") + " hangs-once")
    assert job.status == 0 and outline(job.stderr) == outline(shown).replace("9 on n02", "3 on a"), job


def test_the_manual_has_no_other_commands():
    assert not manual.untested("daemon.md", "holdfast keygen", "holdfast upgrade", "slots = 64", "holdfastd on a:")
    assert not manual.untested("administration.md", "holdfast nodes", "holdfast why", "--hang-timeout 10m",
                               "health-check")


def test_the_manuals_settings_for_sick_nodes_are_accepted(tmp_path):
    (tmp_path / "conf").write_text(manual.block("administration.md", "health-check"))
    shown = jobs.run(jobs.BUILD / "bin/holdfastd", "--config", tmp_path / "conf", "--show-config")
    assert shown.status == 0 and "mountpoint -q /home" in shown.stdout and "3 in 1800" in shown.stdout, shown
