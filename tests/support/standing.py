"""Standing clusters for tests, on loopback or on the hosts of a network.

    with Cluster(3) as cluster:                 # node0 to node2, all running; Cluster(3, network) gives host0 to host2
        jobs.mpiexec("-n", 4, program, env=cluster[1].env)
        cluster[2].stop()
        cluster[0].wait_for("node node2 is down")

With start=False no daemon runs until its `start`. The folder is open to all users, so others can reach the sockets.
"""

import os
import random
import secrets
import signal
import tempfile
from pathlib import Path

from support import jobs

HOLDFASTD = str(jobs.BUILD / "bin" / "holdfastd")
PORT = 7477
RUNNING = "running, in a cluster of"


def write_key(path):
    path.touch(0o600)
    path.write_text(f"holdfast-key-1 {secrets.token_hex(32)}\n")
    return path


class Daemon:
    """One node. `job` is its latest process, and `log` what that has logged."""

    def __init__(self, cluster, index, name, address):
        self.cluster, self.index, self.name, self.address = cluster, index, name, address
        self.endpoint = f"{address}:{PORT}"
        self.socket = cluster.folder / f"{name}.socket"
        self.state = cluster.folder / name
        self.env = {"HOLDFAST_SOCKET": str(self.socket)}
        self.program, self.config = HOLDFASTD, os.devnull
        self.job = None

    def command(self, *words):
        """A command line that runs the words on this node's host."""
        return self.cluster.network.command(self.index, *words) if self.cluster.network else [str(w) for w in words]

    def start(self, *options, join=True, prefix=(), **popen_options):
        """Returns at once. Later options override the usual ones. `join` may be a list of daemons, or False."""
        seeds = self.cluster.daemons if join is True else join or []
        # Without --config, a daemon would join the cluster of the machine that runs the tests.
        words = ["--config", self.config, "--name", self.name, "--listen", self.endpoint, "--key", self.cluster.key,
                 "--socket", self.socket, "--state-dir", self.state, *self.cluster.options, *options]
        if seeds:
            words += ["--join", ",".join(seed.endpoint for seed in seeds)]
        self.job = jobs.Job(self.command(*prefix, self.program, *words), **popen_options)
        self.cluster.started.append(self.job)
        return self

    @property
    def log(self):
        return self.job.stderr

    def wait_for(self, text, count=1):
        jobs.wait_until(lambda: self.job.status is not None or self.log.count(text) >= count,
                        f"{self.name} to log {count} of '{text}'", 60)
        assert self.log.count(text) >= count, self.job
        return self

    def wait_until_running(self, incarnations=1):
        return self.wait_for(RUNNING, incarnations)

    def saved_members(self):
        """How many members the view in its state file has: a name stands there once for that, and once for the node."""
        saved = (self.state / "cluster").read_bytes() if (self.state / "cluster").exists() else b""
        return sum(saved.count(other.name.encode()) == 2 for other in self.cluster.daemons)

    def stop(self, number=signal.SIGTERM):
        self.job.process.send_signal(number)
        self.job.wait(60)
        assert number != signal.SIGTERM or self.job.status == 0, self.job
        return self

    def kill(self):
        return self.stop(signal.SIGKILL)


class Cluster:
    def __init__(self, count, network=None, slots=4, node_timeout=10, options=(), start=True):
        self.network, self.start = network, start
        self.options = [*(["--slots", slots] if slots is not None else []),
                        *(["--node-timeout", node_timeout] if node_timeout else []), *options]
        self._folder = tempfile.TemporaryDirectory(prefix="holdfast-")
        self.folder = Path(self._folder.name)
        os.chmod(self.folder, 0o755)
        self.key = write_key(self.folder / "key")
        # Each cluster has loopback addresses of its own, so its port is free, and stays so while a daemon restarts.
        subnet = f"127.{random.SystemRandom().randrange(1, 255)}.{random.SystemRandom().randrange(256)}"
        self.daemons = [Daemon(self, i, network.names[i], network.addresses[i]) if network
                        else Daemon(self, i, f"node{i}", f"{subnet}.{i + 1}") for i in range(count)]
        self.started = []

    def __getitem__(self, index):
        return self.daemons[index]

    def __len__(self):
        return len(self.daemons)

    def wait_until_formed(self):
        """Until every daemon runs, and has all the others in its view."""
        def sees_all(daemon):
            lines = daemon.log.rpartition(RUNNING)[2].splitlines()
            states = {}
            for words in (line.split() for line in lines[1:]):
                if words[3:4] == ["node"] and words[5:6] == ["is"]:
                    states.setdefault(words[4], []).append(not words[6].startswith("down"))
            return int(lines[0].split()[0]) + sum(ups[-1] - (not ups[0]) for ups in states.values()) >= len(self)

        for daemon in self.daemons:
            daemon.wait_until_running()
        for daemon in self.daemons:
            jobs.wait_until(lambda: sees_all(daemon), f"{daemon.name} to see all the others", 60)

    def cut_power(self):
        """Kills all daemons at once, and starts them again."""
        for number in signal.SIGSTOP, signal.SIGKILL:
            for daemon in self.daemons:
                daemon.job.process.send_signal(number)
        for daemon in self.daemons:
            daemon.job.wait().wait_until_gone()
        for daemon in self.daemons:
            daemon.start()
        self.wait_until_formed()

    def __enter__(self):
        try:
            if self.start:
                for daemon in self.daemons:
                    daemon.start()
                self.wait_until_formed()
        except BaseException:
            self.__exit__(True)
            raise
        return self

    def __exit__(self, *problem):
        logs = "\n".join(job.stderr[-4000:] for job in self.started)
        for job in self.started:
            job.__exit__()
        self._folder.cleanup()
        if problem[0]:
            print(logs)
        else:
            assert "Sanitizer" not in logs and "runtime error" not in logs, logs
