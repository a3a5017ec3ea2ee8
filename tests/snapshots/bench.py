"""Times the stop that a snapshot causes, and a restore, for one rank. `make bench-snapshots` runs this."""

import re
import signal
import statistics
import tempfile
import time

from support import jobs, unchanged

ROUNDS = 8


def stops_of(job: jobs.Job) -> list[tuple[float, float]]:
    return [(float(length), float(end)) for length, end in re.findall(r"stop (\S+) (\S+)", job.stdout)]


def measure(mebibytes: int, rewrites: bool) -> str:
    command = [jobs.MPIEXEC, "--on-failure", "rollback", "--snapshot-every", "never", "-n", 1,
               jobs.program("snapshots/bench"), mebibytes, 600]
    stops, restores = [], []
    with tempfile.TemporaryDirectory() as folder, jobs.Job(command, cwd=folder) as job:
        job.wait_for_output("memcpy")
        client = unchanged.client_of(job, "bench")
        for done in range(ROUNDS):
            if rewrites:
                job.process.send_signal(signal.SIGUSR1)
                job.wait_for_output("rewritten", done + 1)
            seen = len(stops_of(job))
            client.text("snapshot")
            time.sleep(0.1 + mebibytes / 2000)
            stops.append(max(stops_of(job)[seen:], default=(0.0, 0.0))[0])
        for _ in range(3):
            seen, victim = len(stops_of(job)), unchanged.processes_of(job, "bench")[0]
            killed_ms = time.time() * 1000
            unchanged.kill(victim)
            time.sleep(0.3 + mebibytes / 500)
            jobs.wait_until(lambda: stops_of(job)[seen:], "the rank to compute again")
            restores.append(max(stops_of(job)[seen:])[1] - killed_ms)
        job.process.terminate()
        job.wait()
        memcpy = job.stdout.split()[1]
    return (f"| {mebibytes} MiB, {'all' if rewrites else 'none'} changed | {memcpy} | {stops[0]:.0f} | "
            f"{stops[1]:.0f} | {statistics.median(stops[3:]):.0f} | {statistics.median(restores):.0f} |")


print("| Memory | `memcpy` | First stop | Second | Later ones | From a kill to computing again |")
for size in 16, 256, 1024:
    for changes in False, True:
        print(measure(size, changes), flush=True)
