"""Kills a rank or a daemon at each crash point in turn. `make soak-crashes` does so at random, and in pairs."""

import os
import random
import re
from dataclasses import dataclass, replace

import pytest

from support import chaos, jobs, workload

# A daemon writes to its links once in each turn of its loop. This is just after it has written to the first.
PART_WAY = "link.written"


@dataclass
class Crash:
    point: str
    arrival: int
    last: str

    def __repr__(self):
        return f"{self.point} {self.arrival} {self.last}"


RANK_DEATH = (Crash("agree.contributed", 3, "agree.contributed"),)
DEATH_IN_A_COLLECTIVE = (Crash("collective.midway", 10, "collective.midway"),)
LOCK_HOLDERS_DEATH = (Crash("lock.held", 1, "lock.held"),)
DEATH_IN_A_RESTORE = (Crash("restore.filling", 1, "restore.filling"),)
LEADERS_DEATH = (Crash("job.published", 1, "job.rank_welcomed"),)
FOLLOWERS_DEATH = (Crash("agreement.reported", 4, "agreement.reported"),)


@dataclass
class Scene:
    """A job in which the points are reached. "POINT@N" crashes at the Nth arrival."""
    points: str
    work: str = "messages"
    recovery: str = "shrink"
    after: tuple = ()
    ranks: int = 4
    nodes: int = 2
    keeping: str = "--checkpoint-copies=2"
    at_the_end: bool = False
    on_disk: bool = False


LIBRARY = [
    Scene("init.hello_sent init.welcomed init.listening init.death_futex_held init.started"),
    Scene("ring.made ring.frame_written ring.frame_published ring.piece_published ring.piece_read"),
    Scene("tcp.located tcp.dialled tcp.accepted tcp.greeted tcp.entrusted"),
    Scene("send.frame_sent eager.arrived@20 pull.begun pull.copied"),
    Scene("rendezvous.offered rendezvous.announced rendezvous.matched rendezvous.cleared rendezvous.data_arriving"),
    Scene("collective.midway@10 agree.contributed agree.settled", "collectives"),
    Scene("collective.confirming", "uniform"),
    Scene("collective.giving_up shrink.decided", "collectives", after=DEATH_IN_A_COLLECTIVE),
    Scene("revoke.sent", "locks", after=LOCK_HOLDERS_DEATH),
    Scene("win.offers_shared win.opened win.freeing accumulate.midway epoch.fencing target.bulk_arrived",
          "accumulates"),
    Scene("lock.drawing_ticket lock.ticket_drawn lock.held lock.all_held lock.unlocking lock.half_released "
          "target.served", "locks"),
    Scene("epoch.posting epoch.started epoch.completing", "epochs"),
    Scene("save.part_made@5 save.stored@5 save.gathered@2 save.awaiting_commit@5 restore.proposed restore.filling "
          "delete.decided",
          "checkpoints"),
    Scene("file.opened file.domains_divided file.patterns_shared file.writing_window file.window_read file.closed",
          "files"),
    Scene("spawn.leading spawn.awaiting_answer", "spawns"),
    Scene("port.knocked port.offered port.met", "ports"),
    Scene("repair.shrunk repair.answered repair.rejoining", recovery="repair", after=RANK_DEATH),
    Scene("finalize.entered finalize.flushed finalize.may_exit", at_the_end=True),
]
DAEMON = [
    Scene("view.death_noted view.campaigning view.prepared", after=LEADERS_DEATH, nodes=4),
    Scene("view.proposed view.accepted view.chosen view.installed", "uniform", after=FOLLOWERS_DEATH, nodes=4),
    Scene("broadcast.summary_sent broadcast.replaying", after=LEADERS_DEATH, nodes=4),
    Scene("channel.sending@20 link.written@40 broadcast.passed_on@4 locate.answering", "uniform"),
    Scene("job.published job.recorded@2 job.starting_rank@3 job.rank_welcomed"),
    Scene("job.rank_finalized job.rank_exited job.drained job.finished", at_the_end=True),
    Scene("verdict.rank_killed verdict.posted", after=RANK_DEATH, nodes=3),
    Scene("agreement.contribution_taken agreement.reported agreement.decided agreement.delivered "
          "agreement.forgetting", "uniform", nodes=3),
    Scene("revoke.published revoke.posted", "locks", after=LOCK_HOLDERS_DEATH, nodes=3),
    Scene("window.registered window.closing", "locks"),
    Scene("window.lock_broken", "locks", after=LOCK_HOLDERS_DEATH, nodes=3),
    Scene("part.stored@5 part.in_transit@3 part.copy_made@5 part.opened version.committed@4 version.older_dropped",
          "checkpoints", nodes=3),
    Scene("part.rebuilding@7", "checkpoints", nodes=4, keeping="--checkpoint-parity=2+2"),
    Scene("disk.writing_part disk.parts_written disk.renamed disk.pruned", "checkpoints", "restart", on_disk=True),
    Scene("request.published request.process_arrived order.decision_taken order.acks_requested order.confirmed "
          "round.passed_on@3",
          "spawns"),
    Scene("request.launching", recovery="repair", after=RANK_DEATH, nodes=3),
    Scene("restart.ranks_killed restart.decided restart.launching", "checkpoints", "restart",
          after=DEATH_IN_A_RESTORE, nodes=3),
]
SCENES = {word.partition("@")[0]: (scene, int(word.partition("@")[2] or 1))
          for scene in LIBRARY + DAEMON for word in scene.points.split()}
IN_DAEMON = {point for point, (scene, _) in SCENES.items() if scene in DAEMON}
# Only a standing cluster reaches these: see test_queue.py in tests/jobs/, and test_rekey.py and test_upgrade.py in
# tests/daemon/.
STANDING = {"queue.added", "queue.on_disk", "queue.accepted", "queue.starting", "queue.saved", "rekey.written",
            "upgrade.tried", "upgrade.saved", "upgrade.started", "upgrade.loaded"}
IN_RECOVERY = {recovery: re.compile(f"view|verdict|agree|broadcast|channel|link|{more}") for recovery, more in [
    ("shrink", "shrink|revoke|collective"), ("repair", "shrink|revoke|repair|request|order|round|init"),
    ("restart", "restart|order|init|job.starting|job.rank_exited|part")]}


def points_in(folder):
    sources = (jobs.ROOT / folder).rglob("*.[ch]")
    return sorted(name for path in sources for name in re.findall(r'HF_CRASH_POINT\("(.*)"\)', path.read_text()))


def holds(binary, text):
    return text.encode() in (jobs.BUILD / binary).read_bytes()


needs_points = pytest.mark.skipif(not holds("bin/holdfastd", "HF_CRASH_AT"),
                                  reason="only a sanitized build, or one with CRASH_POINTS=1, has crash points")


def test_the_table_and_the_sources_name_the_same_points():
    assert points_in("daemon") == sorted(IN_DAEMON | STANDING)
    assert points_in("libmpi") == sorted({*SCENES} - IN_DAEMON)


@pytest.mark.parametrize("binary, point", [("bin/holdfastd", "view.chosen"), ("lib/libmpi_abi.so.1", "ring.made")])
def test_only_test_builds_have_them(binary, point):
    wanted = bool(os.environ.get("CRASH_POINTS")) or holds("bin/mpicc", "-fsanitize")
    assert holds(binary, point) == holds(binary, "HF_CRASH_AT") == wanted


def run_and_check(scene, crashes, seed, folder):
    """Returns whether the last crash happened. Only seed 0 is sure to get that far."""
    crashed = folder / f"crashed.{len(crashes) - 1}"
    most_turns = 0 if scene.at_the_end else 30 if seed else 2000
    job = jobs.mpiexec("-n", scene.ranks, "--virtual-nodes", scene.nodes, "--node-timeout", 10,
                       *scene.keeping.split("="), *["--checkpoint-dir", folder / "checkpoints"] * scene.on_disk,
                       *chaos.arguments(seed, scene.recovery, scene.work, crashed, most_turns), cwd=folder,
                       env={"HF_CRASH_AT": " ".join(map(repr, crashes)), "HF_CRASH_FOLDER": str(folder)})
    assert crashed.exists() or seed, job
    if crashes[0].point == "job.published" and not job.stdout:
        assert job.status and "daemon" in job.stderr, job
        return crashed.exists()
    assert job.status == 0, job
    outcome = chaos.Outcome(folder, job.stderr)
    daemons = sum(crash.point in IN_DAEMON for crash in crashes)
    assert len(outcome.lost_nodes) <= daemons and outcome.killed <= len(crashes) - daemons, job
    assert not outcome.cut_off and (scene.recovery == "shrink" or outcome.size == scene.ranks), job
    if outcome.turn >= most_turns:
        # A late crash may take ranks that had yet to report, and a restart has them report again.
        assert outcome.ended >= outcome.size - scene.ranks // scene.nodes * len(crashes), job
    else:
        assert outcome.ended == outcome.size, job
    assert all(re.fullmatch(r"(arrivals|crashed|turn)\.\d+|endings|checkpoints", name) for name in os.listdir(folder))
    return crashed.exists()


@needs_points
@pytest.mark.parametrize("point", SCENES)
def test_crash(point, tmp_path):
    scene, arrival = SCENES[point]
    assert run_and_check(scene, [*scene.after, Crash(point, arrival, point)], 0, tmp_path)


@needs_points
@workload.repeated("CRASH_RUNS", 2)
def test_random_crashes(run, tmp_path):
    """At any arrival, under any recovery, and often with one more crash in the recovery from that."""
    def crash_at(point, first_arrival):
        last = chance.choice([point, PART_WAY]) if point in IN_DAEMON else point
        return Crash(point, first_arrival + int(10 ** chance.random()) - 1, last)

    seed = 1 + int(os.environ.get("SEED", 0)) + run
    chance = random.Random(seed)
    point = chance.choice([*SCENES])
    scene, arrival = SCENES[point]
    recovery = scene.recovery if scene.after else chance.choice(chaos.RECOVERIES)
    crashes = [*scene.after, crash_at(point, arrival)]
    if not scene.at_the_end and chance.randrange(4):
        crashes.append(crash_at(chance.choice([*filter(IN_RECOVERY[recovery].match, SCENES)]), 1))
    print(seed, recovery, crashes)
    with_parity = point == "part.rebuilding" or (len(crashes) <= 2 and seed % 2)
    keeping = "--checkpoint-parity=2+2" if with_parity else "--checkpoint-copies=4"
    if not run_and_check(replace(scene, recovery=recovery, nodes=4, ranks=chance.choice([4, 8]), keeping=keeping),
                         crashes, seed, tmp_path):
        pytest.skip("the job ended well, and before its last crash")
