"""Real OpenSSH servers on test hosts, with keys and a user of their own.

    with Network(4) as network, Servers(network, folder) as servers:
        network.command(0, MPIEXEC, "--agent", servers.agent, ...)
"""

import os
import shutil
import subprocess
from pathlib import Path

from support import hosts, jobs

UNPACKED = jobs.ROOT / os.environ.get("SERVERS", "build/servers") / "ssh"
PORT = 2200
# Each server sees its own list of users, and takes itself for the only one on it. So it needs no rights.
ENTER = 'mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"'


def program() -> str | None:
    return shutil.which("sshd", path=f"{UNPACKED}/usr/sbin:/usr/sbin") if shutil.which("ssh") else None


class Servers:
    def __init__(self, network: hosts.Network, folder: Path) -> None:
        self.network, self.folder = network, folder
        self.agent = f"ssh -F {folder}/client"
        self._processes: list[subprocess.Popen[str]] = []

    def _configure(self) -> None:
        folder = self.folder
        for key in "host_key", "user_key":
            hosts.run_tool(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(folder / key)])
        (folder / "passwd").write_text(f"tester:*:1000:1000::{folder}:/bin/sh\n")
        (folder / "known").write_text("* " + (folder / "host_key.pub").read_text())
        (folder / "server").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
            f"Port {PORT}\nPidFile none\nStrictModes no\nAuthenticationMethods publickey\n")
        (folder / "client").write_text(
            f"User tester\nIdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known\nPort {PORT}\nKexAlgorithms curve25519-sha256\n"
            + "".join(f"Host {name}\nHostName {address}\n"
                      for name, address in zip(self.network.names, self.network.addresses)))

    def start(self, host: int) -> None:
        log = self.folder / f"log{host}"
        command = self.network.command(host, "unshare", "--mount", "sh", "-c", ENTER, self.folder / "passwd",
                                       program(), "-D", "-f", self.folder / "server", "-E", log)
        libraries = ":".join(map(str, UNPACKED.glob("usr/lib/*-linux-gnu*")))
        process = subprocess.Popen(command, env={**os.environ, "LD_LIBRARY_PATH": libraries}, text=True)
        self._processes.append(process)
        jobs.wait_until(lambda: process.poll() is not None or (log.exists() and "listening" in log.read_text()), "sshd")
        assert process.poll() is None, log.read_text()

    def __enter__(self) -> "Servers":
        self._configure()
        return self

    def __exit__(self, *problem: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
