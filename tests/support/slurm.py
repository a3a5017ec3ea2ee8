"""A real Slurm on test hosts: the controller and munge on the first, and a node on each of the others.

It runs from unpacked packages, keeps all of its files in one folder, and ends with the hosts. It needs root.
"""

import os
import subprocess
from pathlib import Path

from support import hosts, jobs

UNPACKED = jobs.ROOT / os.environ.get("SERVERS", "build/servers") / "slurm"
ENTER = 'mount --bind "$0" /etc/hosts && exec "$@"'
SETTINGS = """ClusterName=test
SlurmctldHost={controller}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n/spool
TmpFS={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n/pid
SlurmctldLogFile={folder}/controller.log
SlurmdLogFile={folder}/%n/log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
SlurmdTimeout=10
MessageTimeout=5
KillWait=2
ReturnToService=2
NodeName={nodes} CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, network: hosts.Network, folder: Path) -> None:
        self.network, self.folder = network, folder
        self._plugins = next(UNPACKED.glob("usr/lib/*/slurm-wlm"))
        self._servers: list[subprocess.Popen[bytes]] = []

    def command(self, *words: object, host: int = 0) -> list[str]:
        return self.network.command(
            host, "unshare", "--mount", "sh", "-c", ENTER, self.folder / "hosts", "env",
            f"SLURM_CONF={self.folder}/slurm.conf", f"LD_LIBRARY_PATH={self._plugins}:{self._plugins.parent}",
            f"PATH={UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}", *words)

    def ask(self, *words: object) -> str:
        return subprocess.run(self.command(*words), capture_output=True, text=True, timeout=60).stdout

    def _serve(self, *words: object, host: int = 0) -> None:
        with open(self.folder / "servers.log", "a") as log:
            self._servers.append(subprocess.Popen(self.command(*words, host=host), stdout=log, stderr=log))

    def _configure(self) -> None:
        folder, names = self.folder, self.network.names
        (folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{a} {name}\n" for a, name in zip(self.network.addresses, names)))
        (folder / "slurm.conf").write_text(
            SETTINGS.format(controller=names[0], nodes=",".join(names[1:]), folder=folder, plugins=self._plugins))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        for name in names[1:]:
            (folder / name / "spool").mkdir(parents=True)

    def __enter__(self) -> "Slurm":
        self._configure()
        self._serve("munged", "--foreground", "--force",
                    *(f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")),
                    f"--socket={self.folder}/munge.socket")
        jobs.wait_until((self.folder / "munge.socket").exists, "munge", 30)
        self._serve("slurmctld-wlm", "-D")
        for host in self.network.hosts[1:]:
            self._serve("slurmd-wlm", "-D", "-d", UNPACKED / "usr/sbin/slurmstepd-wlm", host=host)
        idle = "idle\n" * (len(self.network.hosts) - 1)
        jobs.wait_until(lambda: self.ask("sinfo", "-hN", "-o%t") == idle, f"the nodes; see {self.folder}", 60)
        return self

    def __exit__(self, *problem: object) -> None:
        for server in self._servers:
            server.kill()
            server.wait()
