"""The libraries that are compared: how each is installed, builds the programs, and launches them."""

import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from bench.rows import Method, Rivals, Setting
from support import hosts

SOURCES = Path(__file__).resolve().parent
PROGRAMS = {
    "measure": ["measure.c", "messages.c", "collectives.c", "windows.c", "sweeps.c", "floors.c", "files.c",
                "checkpoints.c", "distance.c"],
    "empty": ["empty.c"],
    "recover": ["recover.c"],
    "resume": ["resume.c"],
}
PROCESSORS = sorted(os.sched_getaffinity(0))
PACKAGES = {"openmpi": "openmpi=5.0.11", "mpich": "mpich=5.0.2"}


@dataclass
class Contestant(ABC):
    name: str
    library: str
    prefix: Path
    programs: ClassVar[list[str]] = ["measure", "empty"]
    flags: ClassVar[list[str]] = []

    @abstractmethod
    def enters(self, setting: Setting) -> bool:
        """Whether it runs rows of this kind."""

    @abstractmethod
    def options(self, setting: Setting, slots: str) -> list[str]:
        """For mpiexec. `slots` lists the hosts as a:2,b:2."""

    def launcher(self, setting: Setting, names: list[str]) -> list[str]:
        slots = ",".join(f"{name}:{setting.ranks // setting.hosts}" for name in names)
        return [str(self.prefix / "bin" / "mpiexec"), "-n", str(setting.ranks), *self.options(setting, slots)]

    def build(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for program in self.programs:
            command = [str(self.prefix / "bin" / "mpicc"), "-O2", "-D_GNU_SOURCE", f"-I{SOURCES.parents[1]}",
                       *(str(SOURCES / source) for source in PROGRAMS[program]), *self.flags * (program != "empty"),
                       f"-Wl,-rpath,{self.prefix / 'lib'}", "-pthread", "-o", str(folder / program)]
            subprocess.run(command, check=True, env={**os.environ, "OMPI_CC": "cc", "MPICH_CC": "cc"})

    def install(self) -> bool:
        """Returns whether it is there."""
        if not (self.prefix / "bin" / "mpiexec").exists() and shutil.which("micromamba"):
            print(f"Installing {PACKAGES[self.library]} from conda-forge into {self.prefix}", flush=True)
            subprocess.run(["micromamba", "create", "-q", "-y", "-p", str(self.prefix), "--override-channels", "-c",
                            "conda-forge", PACKAGES[self.library]], check=True)
        return (self.prefix / "bin" / "mpiexec").exists()


class Holdfast(Contestant):
    programs = list(PROGRAMS)
    flags = ["-DWITH_ULFM", "-DWITH_HOLDFAST", "-lssl", "-lcrypto"]

    def enters(self, setting: Setting) -> bool:
        return True

    def options(self, setting: Setting, slots: str) -> list[str]:
        timeout = ["--node-timeout", str(setting.node_timeout_s)] if setting.node_timeout_s else []
        copies = ["--checkpoint-copies", str(setting.checkpoint_copies)] if setting.checkpoint_copies else []
        policy = "restart" if setting.method == Method.RESTART else "continue"
        return ["--on-failure", policy, "--agent", hosts.AGENT, "--host", slots, *timeout, *copies,
                *["--encrypt"] * setting.encrypts]


class OpenMpi(Contestant):
    programs = ["measure", "empty", "recover"]
    flags = ["-DWITH_ULFM"]

    def enters(self, setting: Setting) -> bool:
        return setting.rivals != Rivals.NONE and (setting.rivals != Rivals.ULFM or self.name == "ob1")

    def options(self, setting: Setting, slots: str) -> list[str]:
        words = ["--allow-run-as-root", "--host", slots]
        if self.name == "ob1":
            words += "--mca pml ob1 --mca btl self,sm,tcp --mca osc ^ucx --mca coll ^ucc".split()
        else:
            words += "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca osc ucx".split()
        if setting.rivals == Rivals.ULFM:
            words += ["--with-ft", "ulfm"]
        if setting.ranks * setting.threads > len(PROCESSORS):
            words += "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split()
        # UCX would find that the test hosts share memory.
        if setting.hosts > 1:
            words += ["--prefix", str(self.prefix), "--prtemca", "plm_ssh_agent", hosts.AGENT, "-x", "UCX_TLS=tcp,self"]
        return words


class Mpich(Contestant):
    def enters(self, setting: Setting) -> bool:
        oversubscribed = setting.ranks * setting.threads > len(PROCESSORS)
        return setting.rivals == Rivals.ALL or (setting.rivals == Rivals.YIELDING and not oversubscribed)

    def options(self, setting: Setting, slots: str) -> list[str]:
        words = ["-genv", "MPIR_CVAR_CH4_NETMOD", self.name.removeprefix("mpich-"), "-genv", "FI_PROVIDER", "tcp"]
        if setting.ranks <= len(PROCESSORS):
            words += ["-bind-to", "core"]
        if setting.hosts > 1:
            words += ["-hosts", slots, "-launcher", "rsh", "-launcher-exec", hosts.AGENT, "-iface", hosts.INTERFACE,
                      "-genv", "UCX_TLS", "tcp,self"]
        return words


def select_peers(names: list[str], folder: Path) -> list[Contestant]:
    peers: list[Contestant] = [OpenMpi(name, "openmpi", folder / "openmpi") for name in ("ob1", "ucx")]
    peers += [Mpich(name, "mpich", folder / "mpich") for name in ("mpich-ucx", "mpich-ofi")]
    known = [peer.name for peer in peers] + [*PACKAGES, "none"]
    for name in names:
        if name not in known:
            raise ValueError(f"there is no peer '{name}'; choose from {' '.join(known)}")
    return [peer for peer in peers if not names or peer.name in names or peer.library in names]
