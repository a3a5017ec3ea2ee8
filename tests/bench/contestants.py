"""The libraries that are compared: how each is installed, builds the programs, and launches them."""

import os
import re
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
                "checkpoints.c", "distance.c", "exchanges.c", "phases.c", "overlap.c"],
    "empty": ["empty.c"],
    "recover": ["recover.c"],
    "resume": ["resume.c"],
}
PROCESSORS = sorted(os.sched_getaffinity(0))
PACKAGES = {"openmpi": "openmpi=5.0.11", "mpich": "mpich=5.0.2", "intel": "impi_rt=2021.17.0", "mvapich": "mvapich=4.1"}


def compile_programs(folder: Path, programs: list[str], compiler: str, libraries: Path, flags: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for program in programs:
        command = [compiler, "-O2", "-D_GNU_SOURCE", f"-I{SOURCES.parents[1]}",
                   *(str(SOURCES / source) for source in PROGRAMS[program]), "-Wl,--as-needed", *flags,
                   f"-Wl,-rpath,{libraries}", "-pthread", "-o", str(folder / program)]
        subprocess.run(command, check=True, env={**os.environ, "OMPI_CC": "cc", "MPICH_CC": "cc"})


def build_for_mpich(folder: Path, programs: list[str], headers: Path, libraries: Path) -> None:
    compile_programs(folder, programs, "cc", libraries, [f"-I{headers}", str(libraries / "libmpi.so.12")])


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
        compile_programs(folder, self.programs, str(self.prefix / "bin" / "mpicc"), self.prefix / "lib", self.flags)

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


class HoldfastAsMpich(Holdfast):
    """The programs are built for MPICH's ABI."""

    programs = ["measure"]

    def enters(self, setting: Setting) -> bool:
        return setting.method == Method.OPERATIONS and setting.rivals in (Rivals.ALL, Rivals.YIELDING)

    def build(self, folder: Path) -> None:
        build_for_mpich(folder, self.programs, self.prefix / "gen/mpich/include", self.prefix / "lib/mpich")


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
        words = ["-genv", "FI_PROVIDER", "tcp"]
        if self.library == "mpich":
            words += ["-genv", "MPIR_CVAR_CH4_NETMOD", self.name.removeprefix("mpich-")]
        if setting.ranks <= len(PROCESSORS):
            words += ["-bind-to", "core"]
        if setting.hosts > 1:
            words += ["-hosts", slots, "-launcher", "rsh", "-launcher-exec", hosts.AGENT, "-iface", hosts.INTERFACE,
                      "-genv", "UCX_TLS", "tcp,self"]
        return words


class Intel(Mpich):
    """Its package has no compiler wrapper, so the programs are built with MPICH's header."""

    def install(self) -> bool:
        return Mpich("mpich", "mpich", self.prefix.with_name("mpich")).install() and super().install()

    def build(self, folder: Path) -> None:
        build_for_mpich(folder, self.programs, self.prefix.with_name("mpich") / "include", self.prefix / "lib")

    def launcher(self, setting: Setting, names: list[str]) -> list[str]:
        # With shm among its fabrics, it would find that the test hosts share memory.
        return ["env", f"I_MPI_ROOT={self.prefix}", f"FI_PROVIDER_PATH={self.prefix / 'lib'}", "FI_PROVIDER=tcp",
                f"LD_LIBRARY_PATH={self.prefix / 'lib'}", f"PATH={self.prefix / 'bin'}:{os.environ['PATH']}",
                f"I_MPI_FABRICS={'ofi' if setting.hosts > 1 else 'shm'}", *super().launcher(setting, names)]

    def options(self, setting: Setting, slots: str) -> list[str]:
        return ["-hosts", re.sub(r":\d+", "", slots), "-ppn", str(setting.ranks // setting.hosts), "-bootstrap", "rsh",
                "-bootstrap-exec", hosts.AGENT, "-iface", hosts.INTERFACE] if setting.hosts > 1 else []


def select_peers(names: list[str], folder: Path) -> list[Contestant]:
    peers: list[Contestant] = [OpenMpi(name, "openmpi", folder / "openmpi") for name in ("ob1", "ucx")]
    peers += [Mpich(name, "mpich", folder / "mpich") for name in ("mpich-ucx", "mpich-ofi")]
    peers += [Intel("intel", "intel", folder / "intel"), Mpich("mvapich", "mvapich", folder / "mvapich")]
    known = dict.fromkeys([*(peer.name for peer in peers), *PACKAGES, "none"])
    for name in names:
        if name not in known:
            raise ValueError(f"there is no peer '{name}'; choose from {' '.join(known)}")
    return [peer for peer in peers if not names or peer.name in names or peer.library in names]
