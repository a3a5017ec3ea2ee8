"""Rows that time a command against a standing cluster, whose daemons share one test host's loopback."""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from support import hosts

FIRST_PORT = 7477
FORMING_LIMIT_S = 60
RUNS = 50
# The daemons share a few cores, so they join a few at a time and are patient with each other.
BATCH, NODE_TIMEOUT_S = 8, 10


def count_up(programs: Path, env: dict[str, str]) -> int:
    done = subprocess.run([programs / "holdfast", "nodes", "--json"], env=env, capture_output=True)
    # A daemon that is still joining says so on standard error.
    return 0 if done.stderr else sum(node["state"] == "up" for node in json.loads(done.stdout))


def wait_until_up(programs: Path, env: dict[str, str], count: int) -> None:
    deadline = time.monotonic() + FORMING_LIMIT_S
    while (up := count_up(programs, env)) < count:
        if time.monotonic() > deadline:
            raise subprocess.SubprocessError(f"only {up} of {count} daemons formed a cluster")
        time.sleep(0.05)


@contextlib.contextmanager
def cluster(programs: Path, count: int) -> Iterator[dict[str, str]]:
    """Gives the environment for a client of the last daemon, once that sees all the others."""
    with tempfile.TemporaryDirectory() as folder, hosts.Network(1) as network, contextlib.ExitStack() as daemons:
        subprocess.run([programs / "holdfast", "keygen", f"{folder}/key"], check=True)
        for index in range(count):
            env = {**os.environ, "HOLDFAST_SOCKET": f"{folder}/{index}.socket"}
            daemon = daemons.enter_context(subprocess.Popen(network.command(
                0, programs / "holdfastd", "--name", f"node{index}", "--listen", f"127.0.0.1:{FIRST_PORT + index}",
                "--join", f"127.0.0.1:{FIRST_PORT}", "--key", f"{folder}/key", "--socket", env["HOLDFAST_SOCKET"],
                "--state-dir", f"{folder}/{index}", "--node-timeout", NODE_TIMEOUT_S), stderr=subprocess.DEVNULL))
            daemons.callback(daemon.kill)
            if index % BATCH == 0 or index == count - 1:
                wait_until_up(programs, env, index + 1)
        yield env


def time_command(programs: Path, daemon_count: int, program: str, *words: str) -> float:
    """The median in microseconds, from starting the program until it has exited."""
    times = []
    with cluster(programs, daemon_count) as env:
        for _ in range(RUNS):
            started = time.monotonic()
            subprocess.run([programs / program, *words], env=env, stdout=subprocess.DEVNULL, check=True)
            times.append((time.monotonic() - started) * 1e6)
    return statistics.median(times)
