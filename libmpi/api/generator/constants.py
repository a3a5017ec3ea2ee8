"""Reads the constants of an mpi.h."""

import re
from dataclasses import dataclass

NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"
DEFINITION = re.compile(rf"^#define (MPIX?_\w+) \(?(?:\(([\w *]+)\))?({NUMBER}|MPIX?_\w+)\)?$", re.MULTILINE)
ENUMERATOR = re.compile(rf"\b(MPI_T_\w+) = ({NUMBER})")


@dataclass(frozen=True)
class Constant:
    c_type: str
    value: int


def read_constants(header: str) -> dict[str, Constant]:
    constants = {name: Constant("int", int(value, 0)) for name, value in ENUMERATOR.findall(header)}
    for name, c_type, value in DEFINITION.findall(header):
        constants[name] = constants[value] if value in constants else Constant(c_type or "int", int(value, 0))
    return constants
