"""Makes sources and headers from the API table: generate.py BUILD TABLE..."""

import sys
from pathlib import Path
from typing import Callable, Iterator

import c_binding
import foreign_abi
import foreign_binding
import fortran_glue
import fortran_modules
from table import Function, Table, read_table

GENERATED = "/* Generated from the API table. */"


def prototypes(functions: list[Function], standard_abi: bool) -> list[str]:
    return ["/* Holdfast's functions, generated from its API table. Include mpi.h instead of this file. */"] + [
        line for function in sorted(functions, key=lambda each: each.names)
        for line in c_binding.prototypes(function, standard_abi)]


def source(includes: list[str], table: Table, define: Callable[[Function], list[str]]) -> list[str]:
    return [GENERATED, *(f'#include "libmpi/{name}"' for name in includes), "",
            *(line for function in table.functions for line in define(function))]


def foreign_source(table: Table, is_extra: bool) -> list[str]:
    return source(["bindings/foreign/adapters.h"], table, lambda each: foreign_binding.definition(each, is_extra))


def files_of(abi: foreign_abi.Abi, functions: list[Function], removed: Table) -> Iterator[tuple[str, list[str]]]:
    extra, numbered = read_table(abi.folder / "extra.api"), abi.numbered_header()
    yield "include/mpi.h", [abi.header()]
    yield "include/mpi-functions.h", prototypes(functions + removed.functions + extra.functions, False)
    yield "include/mpif.h", fortran_modules.include_file(numbered, functions)
    yield "fortran.h", [GENERATED, *fortran_modules.handle_constants(numbered), *abi.unsupported_in_fortran()]
    yield "constants.h", [GENERATED, *abi.conversions_header()]
    yield "constants.c", [GENERATED, *abi.conversions_source()]
    yield "extra.c", foreign_source(extra, True)


def files(tables: dict[str, Table]) -> Iterator[tuple[str, list[str]]]:
    functions = [function for table in tables.values() for function in table.functions]
    removed = read_table(foreign_abi.BINDINGS / "foreign" / "removed.api")
    yield "include/mpi-functions.h", prototypes(functions, True)
    yield "include/mpif.h", fortran_modules.include_file(foreign_abi.STANDARD_HEADER, functions)
    yield "gen/fortran/modules.f90", fortran_modules.modules(foreign_abi.STANDARD_HEADER, functions)
    yield "gen/foreign/removed.c", foreign_source(removed, True)
    for abi in foreign_abi.Mpich(), foreign_abi.OpenMpi():
        yield from ((f"gen/{abi.name}/{name}", lines) for name, lines in files_of(abi, functions, removed))
    for name, table in tables.items():
        yield f"gen/api/{name}.c", source(["api/entry.h", *table.includes], table, c_binding.definition)
        yield f"gen/fortran/{name}.c", source(["bindings/fortran/sections.h"], table, fortran_glue.definitions)
        yield f"gen/foreign/{name}.c", foreign_source(table, False)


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
