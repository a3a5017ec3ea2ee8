"""mpi.h is the standard ABI, and the library exports what it declares and nothing else."""

import re
import subprocess
from pathlib import Path

from support import jobs

INCLUDE = jobs.BUILD / "include"
EXTENSIONS = {"MPI_ERR_PROC_FAILED", "MPI_ERR_PROC_FAILED_PENDING", "MPI_ERR_REVOKED", "MPI_FT"}
LAYOUT = [
    "sizeof(MPI_Status) == 8 * sizeof(int)",
    "offsetof(MPI_Status, MPI_SOURCE) == 0",
    "offsetof(MPI_Status, MPI_TAG) == sizeof(int)",
    "offsetof(MPI_Status, MPI_ERROR) == 2 * sizeof(int)",
    "SAME(MPI_Aint, intptr_t)",
    "SAME(MPI_Offset, int64_t)",
    "SAME(MPI_Count, int64_t)",
    *(f"SAME(MPI_{kind}, struct MPI_ABI_{kind} *)"
      for kind in "Comm Datatype Errhandler File Group Info Message Op Request Session Win".split()),
]


def constants():
    lines = Path(__file__).with_name("abi_constants.txt").read_text().splitlines()
    return [line.split(maxsplit=2) for line in lines if not line.startswith("#")]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=jobs.TIME_LIMIT_S).stdout


def test_every_constant_has_its_value_and_type(tmp_path):
    conditions = list(LAYOUT)
    for name, value, c_type in constants():
        conditions.append(f"(intptr_t){name} == {value}")
        # In C an enumerator is an int.
        conditions.append(f"SAME({name}, {'int' if c_type in ('MPI_T_cb_safety', 'MPI_T_source_order') else c_type})")
    checks = "".join(f'if (!({each})) puts("{each}");\n' for each in conditions)
    (tmp_path / "abi.c").write_text("#include <mpi.h>\n#include <stdio.h>\n"
                                    "#define SAME(a, b) __builtin_types_compatible_p(__typeof__(a), b)\n"
                                    f'int main(void) {{ {checks} puts("checked"); return 0; }}\n')
    output_of(jobs.BUILD / "bin" / "mpicc", tmp_path / "abi.c", "-o", tmp_path / "abi")
    assert output_of(tmp_path / "abi") == "checked\n"


def test_no_other_constant_has_the_standard_prefix():
    defined = set(re.findall(r"^#define (MPI_\w+)", (INCLUDE / "mpi.h").read_text(), re.MULTILINE))
    assert defined - {name for name, _, _ in constants()} == EXTENSIONS


def test_exports_are_the_declared_functions_with_their_twins():
    symbols = output_of("nm", "--dynamic", "--defined-only", jobs.BUILD / "lib" / "libmpi_abi.so.1")
    addresses = {name: address for address, _, name in map(str.split, symbols.splitlines())}
    for variable in ("MPI_F_STATUS_IGNORE", "MPI_F_STATUSES_IGNORE", "MPI_F08_STATUS_IGNORE",
                     "MPI_F08_STATUSES_IGNORE", "MPIX_For_bindings"):
        del addresses[variable]
    assert set(addresses) == set(re.findall(r"\b(P?MPIX?_\w+)\(", (INCLUDE / "mpi-functions.h").read_text()))
    plain = {name for name in addresses if name.startswith("MPI")}
    assert "MPI_Init" in plain and set(addresses) == plain | {"P" + name for name in plain}
    assert all(addresses[name] == addresses["P" + name] for name in plain)


def standard_functions():
    names = Path(__file__).with_name("abi_functions.txt").read_text().splitlines()[1:]
    assert len(set(names)) == 664
    return set(names)


def test_every_standard_function_is_exported_with_its_twin():
    symbols = output_of("nm", "--dynamic", "--defined-only", jobs.BUILD / "lib" / "libmpi_abi.so.1").split()
    assert {prefix + name for name in standard_functions() for prefix in ("", "P")} - set(symbols) == set()


def test_every_standard_function_is_called_by_a_test_that_is_run():
    sources = [each for folder in ("mpi", "faults") for each in (jobs.ROOT / "tests" / folder).rglob("*.c")]
    programs = [jobs.program(each.relative_to(jobs.ROOT / "tests").with_suffix(""))
                for each in sources if "// RUN:" in each.read_text()]
    imports = output_of("nm", "--dynamic", "--undefined-only", *programs)
    assert standard_functions() - set(re.findall(r" P?(MPI_\w+)", imports)) == set()
