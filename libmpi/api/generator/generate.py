"""Makes sources and headers from the API table: generate.py BUILD TABLE..."""

import sys
from pathlib import Path
from typing import Callable, Iterator

import c_binding
import fortran_glue
import fortran_modules
import mpich_abi
import mpich_binding
from table import Function, Table, read_table

GENERATED = "/* Generated from the API table. */"


def prototypes(functions: list[Function], standard_abi: bool) -> list[str]:
    return ["/* Holdfast's functions, generated from its API table. Include mpi.h instead of this file. */"] + [
        line for function in sorted(functions, key=lambda each: each.names)
        for line in c_binding.prototypes(function, standard_abi)]


def source(includes: list[str], table: Table, define: Callable[[Function], list[str]]) -> list[str]:
    return [GENERATED, *(f'#include "libmpi/{name}"' for name in includes), "",
            *(line for function in table.functions for line in define(function))]


def files(tables: dict[str, Table]) -> Iterator[tuple[str, list[str]]]:
    functions = [function for table in tables.values() for function in table.functions]
    header, mpich_header = mpich_abi.STANDARD_HEADER.read_text(), mpich_abi.header()
    families, extra = mpich_abi.read_families(), read_table(mpich_abi.FOLDER / "extra.api")
    yield "include/mpi-functions.h", prototypes(functions, True)
    yield "include/mpif.h", fortran_modules.include_file(header, functions)
    yield "gen/fortran/modules.f90", fortran_modules.modules(header, functions)
    yield "gen/mpich/include/mpi.h", [mpich_header]
    yield "gen/mpich/include/mpi-functions.h", prototypes(functions + extra.functions, False)
    yield "gen/mpich/include/mpif.h", fortran_modules.include_file(mpich_header, functions)
    yield "gen/mpich/fortran.h", [GENERATED, *fortran_modules.handle_constants(mpich_header),
                                  *mpich_abi.unsupported_in_fortran()]
    yield "gen/mpich/constants.h", [GENERATED, *mpich_abi.conversions_header()]
    yield "gen/mpich/constants.c", [GENERATED, *mpich_abi.conversions_source()]
    for name, table in tables.items():
        yield f"gen/api/{name}.c", source(["api/entry.h", *table.includes], table, c_binding.definition)
        yield f"gen/fortran/{name}.c", source(["bindings/fortran/sections.h"], table, fortran_glue.definitions)
    for name, table in {**tables, "extra": extra}.items():
        yield f"gen/mpich/{name}.c", source(["bindings/mpich/adapters.h"], table,
                                            lambda each: mpich_binding.definition(each, families, table is extra))


def main() -> None:
    """A file that would not change is left alone, so that a change to one table rebuilds little."""
    build, *tables = map(Path, sys.argv[1:])
    for name, lines in files({path.stem: read_table(path) for path in tables}):
        path, text = build / name, "\n".join(lines) + "\n"
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main()
