"""An administrator's day, on five hosts and with two accounts that every system has."""

import os
import pwd
import shutil

import pytest

from support import holdfast, hosts, jobs
from support.standing import PORT, Cluster
from support.workload import NODE_TIMEOUT_S

WORK = 'echo "$(id -un) run $HOLDFAST_RESTARTS rank $HOLDFAST_RANK"; until [ -e stop ]; do sleep 0.2; done; echo done'


class User:
    """With copies of the programs, since the build may be where only root can go."""

    def __init__(self, name, cluster):
        self.account, self.cluster, self.home = pwd.getpwnam(name), cluster, cluster.folder / name
        self.home.mkdir(0o755)
        os.chown(self.home, self.account.pw_uid, self.account.pw_gid)

    def client(self, daemon, program="holdfast"):
        become = ["setpriv", "--reuid", self.account.pw_uid, "--regid", self.account.pw_gid, "--init-groups"]
        path = str(self.cluster.folder / program)
        return holdfast.Client(daemon.command(*become), daemon.socket, path, cwd=self.home)

    def submit(self, daemon, *words):
        return self.client(daemon, "mpiexec").text("--detach", *words).strip()


def states(nodes):
    return [node["state"] for node in nodes]


def wait_until_logged(client, job, text, count):
    jobs.wait_until(lambda: client.text("logs", job).count(text) >= count, f"{count} of '{text}'", 60)


def test_a_day():
    if reason := hosts.why_unavailable() or (os.geteuid() and "only root can act as other users"):
        pytest.skip(reason)
    settings = {"slots": 2, "node_timeout": NODE_TIMEOUT_S, "options": ["--listen", f":{PORT}"]}
    with hosts.Network(5) as network, Cluster(5, network, start=False, **settings) as cluster:
        cluster.key.unlink()
        holdfast.Client().text("keygen", cluster.key)
        for daemon in cluster.daemons:
            daemon.start()
        cluster.wait_until_formed()
        for program in jobs.MPIEXEC, holdfast.HOLDFAST:
            os.chmod(shutil.copy(program, cluster.folder), 0o755)
        root = [holdfast.Client(daemon.command(), daemon.socket) for daemon in cluster.daemons]
        first, second = User("daemon", cluster), User("nobody", cluster)

        short = second.submit(cluster[0], "-n", 2, "sh", "-c", "id -un; exit 7")
        assert second.client(cluster[2]).run("wait", short).returncode == 7
        root[2].text("drain", "host1", "--reason", "new fans")
        root[0].until(lambda nodes: states(nodes)[1] == "drained", "nodes")
        long = first.submit(cluster[0], "-n", 4, "--on-failure", "restart", "--max-restarts", 50, "sh", "-c", WORK)
        wait_until_logged(root[3], long, "run 0", 4)
        assert [rank["node"] for rank in root[4].json("ranks", long)] == ["host0", "host0", "host2", "host2"]

        network.power_off(0)
        root[3].until(lambda nodes: states(nodes) == ["down", "drained", "up", "up", "up"], "nodes")
        wait_until_logged(root[3], long, "run 1", 4)
        for index in range(1, 5):
            cluster[index].stop().start().wait_until_running()
        network.power_on(0)
        cluster[0].start().wait_until_running()

        # No daemon that saw either job begin is left.
        nodes = root[0].until(lambda nodes: states(nodes) == ["up", "drained", "up", "up", "up"], "nodes")
        assert nodes[1]["reason"] == "new fans"
        (first.home / "stop").touch()
        assert first.client(cluster[0]).run("wait", long).returncode == 0
        for daemon in cluster[0], cluster[4]:
            listed = root[daemon.index].until(lambda listed: all("status" in job for job in listed), "jobs")
            outcomes = [(job["id"], job["user"], job["status"]) for job in listed]
            assert outcomes == [(short, "nobody", 7), (long, "daemon", 0)]
            assert "nobody\n" in second.client(daemon).text("logs", short)
            output, events = (first.client(daemon).text(command, long) for command in ("logs", "events"))
            assert output.count("daemon run 0") == 4 and output.count("done\n") == 4, output
            assert "node host0 was lost with ranks 0-1" in events and "its daemon was stopped" in events, events
            assert "another user" in second.client(daemon).refusal("logs", long)
        assert "node host1 was drained: new fans" in root[0].text("events")
