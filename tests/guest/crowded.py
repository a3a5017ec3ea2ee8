"""Runs in the guest: a job whose state fills 70% of its cgroup saves it, loses a node, and resumes."""

import os
import signal
import sys
from pathlib import Path

from support.driven import MIB, Driven, bytes_held

LIMIT, RANKS = 300 * MIB, 3

Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
cgroup = Path("/sys/fs/cgroup/job")
cgroup.mkdir()
(cgroup / "memory.max").write_text(str(LIMIT))
with Driven(Path("/run"), RANKS, LIMIT * 7 // 10 // RANKS, "--virtual-nodes", RANKS, "--node-timeout", 60,
            *sys.argv[1:], prefix=["sh", "-ec", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]) as job:
    assert job.do("whole", "sparse") == 2
    print("MiB on disk:", sum(bytes_held(daemon, "/var/tmp/") for daemon in job.daemons) // MIB)
    os.kill(job.daemons[1], signal.SIGKILL)
    assert job.wait_for_start() == 2 and job.do("whole", "restore") == 3
    job.end()
assert "oom_kill 0" in (cgroup / "memory.events").read_text()
