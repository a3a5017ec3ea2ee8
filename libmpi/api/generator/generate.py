"""Makes C from the API table: generate.py header|entries OUTPUT TABLE..."""

import sys
from pathlib import Path

import c_binding
from table import Table, read_table


def header(tables: list[Table]) -> list[str]:
    functions = sorted((each for table in tables for each in table.functions), key=lambda each: each.names)
    return ["/* Holdfast's functions, generated from its API table. Include mpi.h instead of this file. */"] + [
        line for function in functions for line in c_binding.prototypes(function)]


def entries(tables: list[Table]) -> list[str]:
    lines = ["/* Generated from the API table. */", '#include "libmpi/api/entry.h"']
    for table in tables:
        lines += [f'#include "libmpi/{name}"' for name in table.includes] + [""]
        lines += [line for function in table.functions for line in c_binding.definition(function)]
    return lines


def main() -> None:
    what, output, *tables = sys.argv[1:]
    text = "\n".join({"header": header, "entries": entries}[what]([read_table(Path(each)) for each in tables])) + "\n"
    path = Path(output)
    if what != "header" or not path.exists() or path.read_text() != text:
        path.write_text(text)


if __name__ == "__main__":
    main()
