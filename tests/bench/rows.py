"""What is measured."""

import fnmatch
from dataclasses import dataclass, replace
from enum import Enum, auto


class Method(Enum):
    OPERATIONS = auto()  # rows of measure.c, which share one job
    EMPTY_JOB = auto()
    STANDING_JOB = auto()
    KILL_RANK = auto()
    KILL_HOST = auto()
    POWER_OFF = auto()
    REPAIR = auto()
    RESTART = auto()
    LIST_NODES = auto()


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
    checkpoint_copies: int | None = None
    encrypts: bool = False
    link_mbits: int = 0  # the rate to which each host's link is held
    limit_s: int = 60
    victim_mib: int = 0
    slow: bool = False  # peers run it only once
    threads: int = 1
    job: str = ""  # keeps rows of one kind out of the others' job


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    setting: Setting = Setting()
    in_mean: bool = False  # counts in the geometric mean of the micro-benchmarks
    floors: tuple[str, ...] = ()  # operations of floors.c; the fastest is shown
    sweep: str = ""  # the title of its curve
    size: int = 0
    is_pattern: bool = False  # counts in the geometric mean of the application patterns

    @property
    def operation(self) -> str:
        return self.name.rpartition("/")[2]


TWO_NODES = Setting(hosts=2)
OVERSUBSCRIBED = Setting(ranks=16, rivals=Rivals.YIELDING)
PACKED = Setting(ranks=64, rivals=Rivals.YIELDING, slow=True)
FOUR_NODES = Setting(8, 4, rivals=Rivals.ULFM)
SWEEP_SIZES = [4**power for power in range(14)]


def copies(size: int) -> tuple[str, ...]:
    return f"floor-pipeline:{size}", f"floor-attach:{size}"


def sweep(name: str, title: str, hosts: int = 1) -> list[Row]:
    return [Row(f"{name}:{size}", f"{title}, {size:,} B", Setting(hosts=hosts, job=name), sweep=title, size=size)
            for size in SWEEP_SIZES]


def checkpoints(mib: int) -> list[Row]:
    size = mib << 20
    setting = Setting(hosts=2, rivals=Rivals.NONE, node_timeout_s=0.2, job=f"checkpoint {mib}", limit_s=60 + mib // 4)
    copy, transfer = (f"floor-memcpy:{size}",), (f"floor-tls:{size}",)
    return [Row(f"net/icheckpoint:{size}", f"Stalled by a checkpoint of {mib} MiB, two copies", setting, floors=copy),
            Row(f"net/checkpoint:{size}", "Until it is safe", setting, floors=transfer),
            Row(f"net/checkpoint-sparse:{size}", "The same, with 1% changed", setting),
            Row(f"net/restore:{size}", "Read from another node", replace(setting, checkpoint_copies=1),
                floors=transfer)]


# Each has its title, the sizes of its buffers in bytes, and the other settings in which it runs besides 2 ranks on one
# node: on two nodes (net), 8 ranks on one (crowd), and 8 ranks on four (net4).
PATTERNS = {
    "late": ("Two allreduces, with one rank 2 ms late", [0], "net"),
    "halo": ("Halo exchange", [256, 16 << 10, 256 << 10, 4 << 20], "net crowd net4"),
    "halo-fresh": ("The same in fresh buffers", [512 << 10], "net"),
    "halo-persistent": ("The same by persistent requests", [4 << 10], "net"),
    "solver": ("A halo and two dot products", [4 << 10], "net crowd net4"),
    "shift": ("Sendrecv round a ring", [2 << 10, 96 << 10], "net"),
    "faces": ("Faces of a 3-D grid", [0], "net crowd"),
    "migrate": ("Particles, by a fresh indexed type of structs", [0], "net"),
    "waitany": ("2,000 receives, by Waitany", [0], "net"),
    "testsome": ("4,000 requests, by Testsome", [0], "net"),
    "ssend": ("Synchronous round trip", [64], "net"),
    "probe": ("Round trip with Probe", [64, 24 << 10], "net"),
    "improbe": ("Round trip with Improbe", [512], "net"),
    "poll": ("Round trip with Test", [64], "net crowd"),
    "idle-test": ("Test with nothing to do", [0], "net"),
    "idle-probe": ("Iprobe with nothing to do", [0], "net"),
    "tasks": ("A manager answers each worker", [0], "net crowd net4"),
    "roots": ("Four collectives with changing roots", [512, 128 << 10], "net crowd net4"),
    "alltoallv": ("Counts by Alltoall, then Alltoallv", [2 << 10, 1 << 20], "net crowd net4"),
    "allgatherv": ("Allgatherv with changing counts", [2 << 10, 256 << 10], "net crowd net4"),
    "reduce-scatter": ("Reduce-scatter", [64 << 10], "net crowd net4"),
    "time-step": ("Minloc, exscan, broadcast and barrier", [0], "net crowd net4"),
    "iallreduce": ("Two nonblocking allreduces", [64, 256 << 10], "net crowd"),
    "neighbours": ("Neighbourhood all-to-all", [2 << 10], "net"),
    "dup": ("Duplicate, use and free a communicator", [0], "net"),
    "win-create": ("Create and free a window", [4 << 10], "net"),
    "win-allocate": ("Allocate and free a window", [4 << 10], "net"),
    "fence": ("A put and a fence, on a created window", [16, 128 << 10], "net"),
    "pscw": ("The same with post and start", [1 << 10], "net"),
    "lock-get": ("Lock, get and unlock, on a created window", [8, 1 << 20], "net"),
    "attach": ("Attach and detach 32 regions", [512], ""),
    "overlap-isend": ("Isend and Wait around a computation", [16 << 20], ""),
    "overlap-iallreduce": ("Iallreduce and Wait around a pause", [16 << 20], ""),
}
PLACES = {"": ("", Setting()), "net": ("Two nodes: ", TWO_NODES),
          "crowd": ("8 ranks: ", Setting(8, rivals=Rivals.YIELDING)),
          "net4": ("Four nodes: ", Setting(8, 4, rivals=Rivals.YIELDING))}
SLOW_LINKS = Setting(8, 4, rivals=Rivals.YIELDING, link_mbits=1000)


def patterns() -> list[Row]:
    return [Row(f"app/{place}/{name}:{size}".replace("//", "/").removesuffix(":0"),
                prefix + title + f", {size:,} B" * bool(size), replace(setting, job="patterns"), is_pattern=True)
            for place, (prefix, setting) in PLACES.items() for name, (title, sizes, places) in PATTERNS.items()
            for size in sizes if place in ["", *places.split()]]


ROWS = [
    Row("trip-8", "Round trip, 8 B", in_mean=True, floors=("floor-line", "floor-lines")),
    Row("trip-1k", "Round trip, 1 KiB", in_mean=True),
    Row("trip-64k", "Round trip, 64 KiB", in_mean=True, floors=copies(1 << 16)),
    Row("trip-1m", "Round trip, 1 MiB", in_mean=True, floors=copies(1 << 20)),
    Row("trip-16m", "Round trip, 16 MiB", in_mean=True, floors=copies(1 << 24)),
    Row("burst", "64 sends of 8 B and a reply", in_mean=True),
    Row("strided", "Round trip of a strided 256 KiB", in_mean=True),
    Row("unexpected", "10,000 unexpected messages, received in reverse", in_mean=True),
    Row("barrier", "Barrier", in_mean=True),
    Row("allreduce-8", "Allreduce, 8 B", in_mean=True),
    Row("persistent-8", "Persistent allreduce, 8 B", in_mean=True),
    Row("allreduce-1m", "Allreduce, 1 MiB", in_mean=True),
    Row("bcast-1m", "Broadcast, 1 MiB", in_mean=True),
    Row("split", "Split and free a communicator", in_mean=True),
    Row("put", "Put 8 B and flush", in_mean=True),
    Row("fetch-add", "Fetch-and-add and flush", in_mean=True),
    Row("accumulate-64k", "Accumulate 64 KiB and flush", in_mean=True),
    Row("net/trip-8", "Two nodes: round trip, 8 B", TWO_NODES, in_mean=True),
    Row("net/trip-1m", "Two nodes: round trip, 1 MiB", TWO_NODES, in_mean=True),
    Row("net/burst", "Two nodes: 64 sends of 8 B and a reply", TWO_NODES, in_mean=True),
    Row("net/put-get-8", "Two nodes: put 8 B and read it back", TWO_NODES),
    Row("net/put-get-1m", "Two nodes: put 1 MiB and read it back", TWO_NODES),
    Row("net/fetch-add", "Two nodes: fetch-and-add and flush", TWO_NODES),
    Row("net/accumulate-64k", "Two nodes: accumulate 64 KiB and flush", TWO_NODES),
    Row("threads-1", "Round trip, 8 B, under MPI_THREAD_MULTIPLE", Setting(job="threads")),
    Row("threads-4", "A round trip by each of four threads", Setting(rivals=Rivals.YIELDING, threads=4)),
    Row("crowd/allreduce-8", "16 ranks: allreduce, 8 B", OVERSUBSCRIBED, in_mean=True),
    Row("crowd/allreduce-1m", "16 ranks: allreduce, 1 MiB", OVERSUBSCRIBED, in_mean=True),
    Row("crowd/sweep-alltoall:8", "16 ranks: all-to-all, 8 B", OVERSUBSCRIBED),
    Row("crowd/sweep-alltoall:65536", "16 ranks: all-to-all, 64 KiB", OVERSUBSCRIBED),
    Row("pack/allreduce-8", "64 ranks: allreduce, 8 B", PACKED),
    Row("pack/sweep-alltoall:8", "64 ranks: all-to-all, 8 B", PACKED),
    Row("empty-2", "An empty job, 2 ranks", Setting(method=Method.EMPTY_JOB)),
    Row("empty-64", "An empty job, 64 ranks", Setting(64, method=Method.EMPTY_JOB, slow=True)),
    *(Row(f"empty-{ranks}", f"An empty job, {ranks} ranks", Setting(ranks, 1, Method.EMPTY_JOB, Rivals.NONE))
      for ranks in (128, 256, 512)),
    Row("nodes-64", "holdfast nodes, 64 standing daemons", Setting(0, 64, Method.LIST_NODES, Rivals.NONE)),
    Row("standing-2", "An empty job on a standing cluster, 2 ranks", Setting(2, 1, Method.STANDING_JOB, Rivals.NONE)),
    Row("agree", "Agree", Setting(rivals=Rivals.ULFM), floors=("floor-futex",)),
    Row("net/agree", "Two nodes: agree", Setting(2, 2, rivals=Rivals.ULFM)),
    Row("net4/agree", "8 ranks on four nodes: agree", FOUR_NODES),
    Row("net4/shrink", "8 ranks on four nodes: shrink", FOUR_NODES),
    Row("kill-rank", "Recovery from a rank's SIGKILL, 4 ranks", Setting(4, 1, Method.KILL_RANK, Rivals.ULFM)),
    Row("kill-rank-4g", "The same, with 4 GiB resident in that rank",
        Setting(4, 1, Method.KILL_RANK, Rivals.ULFM, victim_mib=4096, slow=True)),
    Row("kill-host", "Recovery from a host's kill, 4 hosts", Setting(4, 4, Method.KILL_HOST, Rivals.NONE)),
    *(Row(f"power-off-{timeout}", f"Recovery from a power-off, node timeout {timeout} s",
          Setting(4, 4, Method.POWER_OFF, Rivals.NONE, timeout)) for timeout in (0.2, 0.5, 3)),
    Row("repair", "From a kill to computing by repair, 8 x 4 MiB", Setting(8, 4, Method.REPAIR, Rivals.NONE)),
    Row("restart", "The same by restart", Setting(8, 4, Method.RESTART, Rivals.NONE)),
    Row(f"checkpoint:{256 << 20}", "A checkpoint of 256 MiB, one copy", Setting(rivals=Rivals.NONE),
        floors=(f"floor-memcpy:{256 << 20}",)),
    *checkpoints(1), *checkpoints(256), *checkpoints(2048),
    *(Row(f"many/{name}:4096", f"{title}, 2 x 80 x 4 KiB",
          Setting(160, 2, rivals=Rivals.NONE, job="many"), floors=("floor-memcpy:4096",))
      for name, title in [("icheckpoint", "Stalled by a checkpoint"), ("checkpoint", "Until it is safe")]),
    *(Row(f"file:{piece}", f"Write and read 256 MiB in pieces of {piece} B", Setting(slow=True, job=f"file {piece}"))
      for piece in (64, 1024)),
    *patterns(),
    Row("app/net4/sweep-alltoall:1024", "Four nodes: all-to-all, 1,024 B", replace(PLACES["net4"][1], job="patterns"),
        is_pattern=True),
    Row(f"app/threads-beside:{64 << 20}", "The longest Iprobe beside a thread's send of 64 MiB", Setting(job="beside"),
        is_pattern=True),
    *(Row(f"app/slow/sweep-{name}:{4 << 20}", f"Four nodes at 1 Gbit/s: {name}, 4 MiB", SLOW_LINKS, is_pattern=True)
      for name in ("bcast", "reduce", "allreduce")),
    *sweep("sweep-trip", "Round trip"),
    *sweep("sweep-bcast", "Broadcast"),
    *sweep("sweep-reduce", "Reduce"),
    *sweep("sweep-allreduce", "Allreduce"),
    *sweep("sweep-allgather", "Allgather"),
    *sweep("sweep-alltoall", "All-to-all"),
    *sweep("net/sweep-trip", "Two nodes: round trip", hosts=2),
    Row(f"encrypted/sweep-trip:{64 << 20}", "Two nodes: round trip with --encrypt, 64 MiB",
        Setting(hosts=2, rivals=Rivals.NONE, encrypts=True), floors=(f"floor-tls:{128 << 20}",)),
]


def select(wanted: list[str]) -> list[Row]:
    for pattern in wanted:
        if not fnmatch.filter([row.name for row in ROWS], pattern):
            names = dict.fromkeys(row.name.partition(":")[0] + ":*" if row.sweep else row.name for row in ROWS)
            raise ValueError(f"no row matches '{pattern}'; the rows are {' '.join(names)}")
    return [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in wanted or ["*"])]
