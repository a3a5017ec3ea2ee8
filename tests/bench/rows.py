"""What is measured."""

import fnmatch
from dataclasses import dataclass
from enum import Enum, auto


class Method(Enum):
    OPERATIONS = auto()  # rows of measure.c, which share one job
    EMPTY_JOB = auto()
    KILL_RANK = auto()
    KILL_HOST = auto()
    POWER_OFF = auto()


class Rivals(Enum):
    ALL = auto()
    YIELDING = auto()  # those that can give up the processor while they wait
    ULFM = auto()
    NONE = auto()


@dataclass(frozen=True)
class Setting:
    ranks: int = 2
    hosts: int = 1
    method: Method = Method.OPERATIONS
    rivals: Rivals = Rivals.ALL
    node_timeout_s: float | None = None
    victim_mib: int = 0
    slow: bool = False  # peers run it only once


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    setting: Setting = Setting()

    @property
    def operation(self) -> str:
        return self.name.rpartition("/")[2]


TWO_NODES = Setting(hosts=2)
CROWDED = Setting(ranks=16, rivals=Rivals.YIELDING)
ROWS = [
    Row("trip-8", "Round trip, 8 B"),
    Row("trip-1k", "Round trip, 1 KiB"),
    Row("trip-64k", "Round trip, 64 KiB"),
    Row("trip-1m", "Round trip, 1 MiB"),
    Row("trip-16m", "Round trip, 16 MiB"),
    Row("burst", "64 sends of 8 B and a reply"),
    Row("strided", "Round trip of a strided 256 KiB"),
    Row("unexpected", "10,000 unexpected messages, received in reverse"),
    Row("barrier", "Barrier"),
    Row("allreduce-8", "Allreduce, 8 B"),
    Row("persistent-8", "Persistent allreduce, 8 B"),
    Row("allreduce-1m", "Allreduce, 1 MiB"),
    Row("bcast-1m", "Broadcast, 1 MiB"),
    Row("split", "Split and free a communicator"),
    Row("put", "Put 8 B and flush"),
    Row("fetch-add", "Fetch-and-add and flush"),
    Row("accumulate-64k", "Accumulate 64 KiB and flush"),
    Row("net/trip-8", "Two nodes: round trip, 8 B", TWO_NODES),
    Row("net/trip-1m", "Two nodes: round trip, 1 MiB", TWO_NODES),
    Row("net/burst", "Two nodes: 64 sends of 8 B and a reply", TWO_NODES),
    Row("net/put-get-8", "Two nodes: put 8 B and read it back", TWO_NODES),
    Row("net/put-get-1m", "Two nodes: put 1 MiB and read it back", TWO_NODES),
    Row("net/fetch-add", "Two nodes: fetch-and-add and flush", TWO_NODES),
    Row("crowd/allreduce-8", "16 ranks: allreduce, 8 B", CROWDED),
    Row("crowd/allreduce-1m", "16 ranks: allreduce, 1 MiB", CROWDED),
    Row("empty-2", "An empty job, 2 ranks", Setting(method=Method.EMPTY_JOB)),
    Row("empty-64", "An empty job, 64 ranks", Setting(64, method=Method.EMPTY_JOB, slow=True)),
    Row("agree", "Agree", Setting(rivals=Rivals.ULFM)),
    Row("net/agree", "Two nodes: agree", Setting(2, 2, rivals=Rivals.ULFM)),
    Row("net4/agree", "8 ranks on four nodes: agree", Setting(8, 4, rivals=Rivals.ULFM)),
    Row("kill-rank", "Recovery from a rank's SIGKILL, 4 ranks", Setting(4, 1, Method.KILL_RANK, Rivals.ULFM)),
    Row("kill-rank-4g", "The same, with 4 GiB resident in that rank",
        Setting(4, 1, Method.KILL_RANK, Rivals.ULFM, victim_mib=4096, slow=True)),
    Row("kill-host", "Recovery from a host's kill, 4 hosts", Setting(4, 4, Method.KILL_HOST, Rivals.NONE)),
    *(Row(f"power-off-{timeout}", f"Recovery from a power-off, node timeout {timeout} s",
          Setting(4, 4, Method.POWER_OFF, Rivals.NONE, timeout)) for timeout in (0.2, 0.5, 3)),
]


def select(patterns: list[str]) -> list[Row]:
    for pattern in patterns:
        if not fnmatch.filter([row.name for row in ROWS], pattern):
            raise ValueError(f"no row matches '{pattern}'; the rows are {' '.join(row.name for row in ROWS)}")
    return [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns or ["*"])]
