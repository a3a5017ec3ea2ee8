"""`make bench-cluster`: the queue beside Slurm's on the same hosts, long listings, and the stalls of an upgrade."""

import contextlib
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import holdfast, hosts, jobs, slurm, submitting, upgrading
from support.standing import HOLDFASTD, Cluster

JOBS, SLURM_JOBS = (int(os.environ.get(name, count)) for name, count in [("QUEUED_JOBS", 10000), ("SLURM_JOBS", 200)])
ON_RECORD, NODES, SLOTS, USERS = 100000, 3, 2, (61001, 61002, 61003)


def seconds(action, *words):
    began = time.monotonic()
    action(*words)
    return time.monotonic() - began


def show_time(what, command, **options):
    options.update(check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    times = [seconds(lambda: subprocess.run(command, **options)) for _ in range(9)]
    print(f"  {what}: {statistics.median(times) * 1000:.0f} ms")


def slot_job(folder, names):
    for name in names:
        (folder / f"{name}.slots").touch()
        (folder / f"{name}.slots").chmod(0o666)
    return [shutil.copy(jobs.program("jobs/slot"), folder), str(folder), str(SLOTS)]


def submit_all(count, command_of):
    """One shell for each user submits its share."""
    def submit(index):
        loop = f'for _ in $(seq {index + 1} {len(USERS)} {count}); do "$@" >/dev/null || exit; done'
        command_of(index, ["sh", "-c", loop, "sh"])

    with ThreadPoolExecutor() as pool:
        print(f"  submitted: {count / seconds(lambda: list(pool.map(submit, range(len(USERS))))):.0f} jobs/s")


def until(condition):
    while not condition():
        time.sleep(0.2)


def lengthen_history(daemon):
    """Adds older copies of the jobs on record, under other ids."""
    with contextlib.closing(sqlite3.connect(daemon.state / "jobs.db")) as file, file:
        rows = file.execute("SELECT * FROM history").fetchall()
        for number in range(ON_RECORD - len(rows)):
            job, ended_ms, uid, entry = rows[number % len(rows)]
            entry = entry.replace(job.to_bytes(8, "little"), (number + 1).to_bytes(8, "little"))
            file.execute("INSERT INTO history VALUES (?, ?, ?, ?)", (number + 1, ended_ms - 10 ** 9, uid, entry))


def time_holdfast(network):
    print(f"Holdfast, {JOBS} jobs of {len(USERS)} users")
    with Cluster(NODES, network, slots=SLOTS) as cluster:
        client, folder = holdfast.Client(socket=cluster[1].socket), cluster.folder
        mpiexec, job = shutil.copy(jobs.MPIEXEC, folder), slot_job(folder, network.names)
        blocker = submitting.detach(cluster[0], "-n", NODES * SLOTS, *submitting.IDLE)
        submit_all(JOBS, lambda index, loop: subprocess.run(
            [*loop, mpiexec, "--queue", "--detach", "--output", os.devnull, "-n", "1", *job], check=True, cwd=folder,
            env={**os.environ, **cluster[index].env}, user=USERS[index], group=USERS[index], stdin=subprocess.DEVNULL))
        show_time("jobs, with all in the queue", [holdfast.HOLDFAST, "jobs"], env=client.env)
        print(f"  upgrade, with all in the queue: {seconds(client.text, 'upgrade') * 1000 / NODES:.0f} ms a node")
        last = f"{submitting.detach(cluster[0], '--queue', '-n', NODES * SLOTS, 'true'):x}"
        with client.start("wait", last) as waiting:
            client.text("kill", f"{blocker:x}")
            print(f"  drained: {JOBS / seconds(waiting.wait, 3600):.0f} jobs/s")
        rows = client.until(lambda rows: len(rows) == JOBS + 2, "history", "--since", "1d")
        assert sum(row["end"] == "succeeded" for row in rows) == JOBS + 1, "a slot was given twice"
        lengthen_history(cluster[1])
        for words in ["jobs"], ["history"], ["history", "--user", str(USERS[0])]:
            show_time(f"{' '.join(words)}, with {ON_RECORD} on record", [holdfast.HOLDFAST, *words], env=client.env)


def time_slurm(network):
    print(f"Slurm, {SLURM_JOBS} jobs")
    with tempfile.TemporaryDirectory() as name, slurm.Slurm(network, Path(name)) as peer:
        job = " ".join(slot_job(Path(name), network.names))
        peer.ask("scontrol", "update", "partition=all", "state=down")
        submit_all(SLURM_JOBS, lambda index, loop: subprocess.run(peer.command(
            *loop, "sbatch", "-n1", "-o", os.devnull, "-D", name, "--wrap", f"exec {job}", host=index + 1), check=True))
        show_time("squeue, with all in the queue", peer.command("squeue"))
        peer.ask("scontrol", "update", "partition=all", "state=up")
        print(f"  drained: {SLURM_JOBS / seconds(until, lambda: not peer.ask('squeue', '-h')):.1f} jobs/s")


def time_stalls(kind, upgrades):
    with upgrading.replaceable(NODES, node_timeout=None) as (cluster, client), submitting.start(
            cluster[0], "-n", NODES, "--map-by", "node", "--on-failure", "continue", jobs.program("jobs/stalls"),
            cluster.folder / "stop", kind) as job:
        job.wait_for_output("ready", NODES)
        took = []
        for turn in range(20):
            for daemon in cluster.daemons:
                upgrading.install(daemon, (upgrading.NEXT, HOLDFASTD)[turn % 2])
            took.append(seconds(client.text, "upgrade" if upgrades else "nodes") / NODES)
            time.sleep(0.2)
        (cluster.folder / "stop").touch()
        assert job.wait().status == 0, job
        longest = max(map(float, re.findall(r"longest (\S+)", job.stdout)))
        print(f"  {kind}: longest round {longest} ms" +
              (f" in 60 upgrades, of {statistics.median(took) * 1000:.0f} ms each" if upgrades
               else " without upgrades"))


def main(parts):
    if "stalls" in parts:
        print("Upgrades")
        for kind in "messages", "daemon":
            time_stalls(kind, False)
            time_stalls(kind, True)
    for part, measure in ("holdfast", time_holdfast), ("slurm", time_slurm):
        if part in parts:
            with hosts.Network(NODES + 1) as network:
                measure(network)


main(sys.argv[1:] or ["stalls", "holdfast", "slurm"])
