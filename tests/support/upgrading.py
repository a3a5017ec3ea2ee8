"""Standing clusters whose programs and settings can be replaced."""

import contextlib
import os
import random
import signal
import threading

from support import holdfast, jobs
from support.standing import HOLDFASTD, Cluster

NEXT, ALIEN = (jobs.program(f"daemon/holdfastd-{name}") for name in ("next", "alien"))
UPGRADED = "upgraded, and runs version"


def install(daemon, program):
    """As a package manager does: the path never lacks a program."""
    draft = daemon.program.with_suffix(".new")
    draft.symlink_to(program)
    draft.replace(daemon.program)


@contextlib.contextmanager
def replaceable(count, settings="slots = 4\n", last=None, **options):
    """Gives the cluster and a client of its first daemon. `last` has options for starting the last daemon."""
    with Cluster(count, slots=None, start=False, **options) as cluster:
        for daemon in cluster.daemons:
            daemon.program, daemon.config = (cluster.folder / f"{daemon.name}.{end}" for end in ("program", "conf"))
            daemon.config.write_text(settings)
            install(daemon, HOLDFASTD)
            daemon.start(**last if last and daemon.index == count - 1 else {})
        cluster.wait_until_formed()
        yield cluster, holdfast.Client(socket=cluster[0].socket)


def upgrades_of(daemons):
    return min(daemon.log.count(UPGRADED) for daemon in daemons)


@contextlib.contextmanager
def storm(daemons, seed):
    """Upgrades the daemons again and again, also at the same time."""
    chance, ended = random.Random(seed), threading.Event()

    def blow():
        while not ended.wait(chance.uniform(0, 0.3 if jobs.is_sanitized() else 0.05)):
            os.kill(chance.choice(daemons).job.process.pid, signal.SIGHUP)

    thread = threading.Thread(target=blow)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    assert not [daemon.log for daemon in daemons if "keeps its old" in daemon.log or " is down" in daemon.log]
