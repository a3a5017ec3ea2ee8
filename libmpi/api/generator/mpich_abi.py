"""The constants of MPICH's ABI: reads their file, and writes their conversions and an mpi.h that has them."""

import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from constants import DEFINITION, ENUMERATOR, read_constants
from table import logical_lines

ROOT = Path(__file__).resolve().parents[3]
FOLDER = ROOT / "libmpi" / "bindings" / "mpich"
STANDARD_HEADER = ROOT / "include" / "mpi.h"
LONGEST_SWITCH = 24
STATUS_FIELDS = "    int MPI_internal[2];\n    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;\n"
LINKED = """#define HOLDFAST_MPICH_ABI 1
extern int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;
extern struct MPI_ABI_T_pvar_handle *const MPI_T_PVAR_ALL_HANDLES;
int MPIR_Dup_fn(int, int, void *, void *, void *, int *);"""


@dataclass
class Family:
    """Constants that may stand in the same place."""

    name: str
    form: str  # handles, values, bits or constants
    places: list[str]  # kinds of parameter, and patterns of the form Function.parameter
    values: dict[str, int] = field(default_factory=dict)
    counterparts: dict[str, str] = field(default_factory=dict)  # for those that the standard lacks


def read_families() -> list[Family]:
    families: list[Family] = []
    for _, line in logical_lines(FOLDER / "constants.txt"):
        if heading := re.fullmatch(r"\[(\w+) (\w+)\](.*)", line):
            families.append(Family(heading[1], heading[2], heading[3].split()))
        else:
            name, value, *counterpart = line.split()
            families[-1].values[name] = int(value, 0)
            families[-1].counterparts.update((name, each) for each in counterpart)
    return families


def unsupported() -> dict[str, int]:
    """The number of arguments, by name."""
    words = (word.split("/") for _, line in logical_lines(FOLDER / "unsupported.txt") for word in line.split())
    return {name: int(number) for name, number in words}


def unsupported_in_fortran() -> list[str]:
    lines = []
    for name, number in unsupported().items():
        ignored = "".join(f"HF_UNUSED void *argument{at}, " for at in range(number))
        lines += [f"int P{name}(void);", f"static void refuse_{name}({ignored}int *ierror)", "{",
                  f"    int error = P{name}();", "    if (ierror) *ierror = error;", "}"]
        lines += [f"HF_ALIAS({name.lower()}{ending}, refuse_{name});" for ending in ("_", "_f08_", "_f08ts_")]
    return lines


def signed(value: int) -> int:
    return value - 2**32 if value >= 2**31 else value


def permutation(pairs: dict[int, int]) -> dict[int, int]:
    """Extends a mapping so that no two numbers give the same one."""
    return {**pairs, **dict(zip(sorted(set(pairs.values()) - set(pairs)), sorted(set(pairs) - set(pairs.values()))))}


def switch(cases: list[tuple[int, object]], otherwise: str) -> str:
    return "switch (value) {" + "".join(f"\n    case {key}: return {result};" for key, result in cases) + \
        f"\n    default: return {otherwise};\n    }}"


def look_up(cases: dict[int, str], otherwise: str) -> str:
    """A perfect hash, for a family too large for a switch."""
    factor = next(each for each in count(0x9e3779b1, 0x3c6ef372)
                  if len({key * each % 2**32 >> 22 for key in cases}) == len(cases)) % 2**32
    entries = ", ".join(f"[{key * factor % 2**32 >> 22}] = {{{key}, {result}}}" for key, result in cases.items())
    return (f"static const struct {{ int key; void *handle; }} table[1024] = {{{entries}}};\n"
            f"    unsigned at = (unsigned)value * {factor}u >> 22;\n"
            f"    return table[at].key == value ? table[at].handle : {otherwise};")


def conversions() -> dict[str, str]:
    """The body of each function, by its signature."""
    standard = read_constants(STANDARD_HEADER.read_text())
    functions = {}
    for family in read_families():
        if family.form == "handles" and family.name != "file":
            cases = {signed(value): family.counterparts.get(name, name) for name, value in family.values.items()}
            other = "hf_user_handle_in(value)"
            functions[f"void *hf_{family.name}_in(int value)"] = \
                look_up(cases, other) if len(cases) > LONGEST_SWITCH else switch([*cases.items()], other)
        if family.form not in ("values", "bits"):
            continue
        inward = {value: standard[name].value for name, value in family.values.items()}
        for direction, pairs in ("in", permutation(inward)), ("out", {b: a for a, b in permutation(inward).items()}):
            bits = "".join(f" | (value & {a} ? {b} : 0)" for a, b in pairs.items())
            body = switch([*pairs.items()], "value")
            functions[f"long hf_{family.name}_{direction}(long value)"] = \
                f"return (value & ~{sum(pairs)}L){bits};" if family.form == "bits" else body
    return functions


def conversions_header() -> list[str]:
    values = {name: value for family in read_families() for name, value in family.values.items()}
    return ["#pragma once",
            *(f"#define HF_MPICH_{name.partition('_')[2]} ({signed(value)})" for name, value in values.items()),
            "extern const unsigned hf_mpich_predefined[];",
            *(f"static inline {signature}\n{{\n    {body}\n}}" for signature, body in conversions().items())]


def conversions_source() -> list[str]:
    standard = read_constants(STANDARD_HEADER.read_text())
    handles = {standard[name].value: value for family in read_families() if family.form == "handles"
               for name, value in family.values.items() if name in standard}
    lines = ['#include "libmpi/bindings/mpich/translate.h"', "",
             "const unsigned hf_mpich_predefined[HF_PREDEFINED_HANDLES] = {",
             *(f"    [{ours:#x}] = {theirs:#x}," for ours, theirs in handles.items()), "};", ""]
    for name in unsupported():
        lines += [f"static int refuse_{name}(void)", "{", f'    return hf_unsupported("{name}");', "}"]
        lines += [f"HF_ALIAS({prefix}{name}, refuse_{name}, refuse_{name});" for prefix in ("", "P")]
    return lines


def header() -> str:
    """Our mpi.h, with MPICH's types and values. The Fortran library for that ABI is built with it, and so are tests."""
    families = read_families()
    values = {name: signed(value) for family in families for name, value in family.values.items()}

    def redefine(match: re.Match[str]) -> str:
        name, c_type, _ = match.groups()
        if re.fullmatch(r"MPI_(ABI_\w+|UNWEIGHTED|WEIGHTS_EMPTY|T_PVAR_ALL_HANDLES)", name):
            return ""
        if name.endswith("_DUP_FN"):
            return f"#define {name} MPIR_Dup_fn"
        return f"#define {name} ({f'({c_type})' if c_type else ''}{values[name]})" if name in values else match[0]

    text = DEFINITION.sub(redefine, STANDARD_HEADER.read_text())
    text = ENUMERATOR.sub(lambda match: f"{match[1]} = {values[match[1]]}", text)
    text = re.sub(r"struct MPI_ABI_(?!T_|File)\w+ \*", "int ", text)
    text = re.sub(r"(?<=struct MPI_Status \{\n)[^}]*", STATUS_FIELDS, text)
    extra = [f"#define {name} ((MPI_Datatype){values[name]})" for family in families for name in family.counterparts]
    return text.replace("#define HOLDFAST 1", "\n".join([LINKED, *extra]))
