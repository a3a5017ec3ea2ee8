"""The constants of another MPI's ABI: reads their file, and writes their conversions and an mpi.h that has them."""

import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from constants import DEFINITION, ENUMERATOR, read_constants
from table import logical_lines

ROOT = Path(__file__).resolve().parents[3]
BINDINGS = ROOT / "libmpi" / "bindings"
STANDARD_HEADER = (ROOT / "include" / "mpi.h").read_text()
STANDARD = read_constants(STANDARD_HEADER)
LONGEST_SWITCH = 24


@dataclass
class Family:
    """Constants that may stand in the same place."""

    name: str
    form: str  # handles, values, bits or constants
    places: list[str]  # kinds of parameter, and patterns of the form Function.parameter
    values: dict[str, int] = field(default_factory=dict)
    counterparts: dict[str, str] = field(default_factory=dict)  # for those that one of the two ABIs lacks
    objects: dict[str, str] = field(default_factory=dict)  # for handles that are addresses in C
    object_bytes: int = 0


def read_families() -> dict[str, Family]:
    rows = (line.split() for _, line in logical_lines(BINDINGS / "foreign" / "families.txt"))
    return {name: Family(name, form, places) for name, form, *places in rows}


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


def value_conversions(family: Family) -> dict[str, str]:
    """The body of each function, by its signature."""
    inward = permutation({value: STANDARD[name].value for name, value in family.values.items()
                          if name not in family.counterparts})
    outward = {b: a for a, b in inward.items()} | {STANDARD[each].value: family.values[each]
                                                   for each in family.counterparts}
    functions = {}
    for direction, pairs in ("in", inward), ("out", outward):
        bits = "".join(f" | (value & {a} ? {b} : 0)" for a, b in pairs.items())
        functions[f"long hf_{family.name}_{direction}(long value)"] = \
            f"return (value & ~{sum(pairs)}L){bits};" if family.form == "bits" else switch([*pairs.items()], "value")
    return functions


class Abi:
    """A subclass says what a handle is, and what its mpi.h has instead of ours."""

    name: str  # its folder's
    status_fields: str

    def __init__(self) -> None:
        self.folder, self.families = BINDINGS / self.name, read_families()
        for _, line in logical_lines(self.folder / "constants.txt"):
            name, *words = line.split()
            if name.startswith("["):
                family = self.families[name.strip("[]")]
                family.object_bytes = int(words[0]) if words else 0
                continue
            family.values[name] = signed(int(words[0], 0))
            for word in words[1:]:
                (family.counterparts if word.startswith("=") else family.objects)[name] = word.lstrip("=")
        self.values = {name: value for family in self.families.values() for name, value in family.values.items()}
        self.handles = [family for family in self.families.values() if family.form == "handles"]

    def handle_conversions(self, family: Family) -> dict[str, str]:
        raise NotImplementedError

    def handle_definitions(self) -> list[str]:
        """Has hf_foreign_predefined, which holds this ABI's handle at the index of the standard's."""
        raise NotImplementedError

    def for_c(self, header: str) -> str:
        """Finishes an mpi.h that has this ABI's numbers."""
        raise NotImplementedError

    def unsupported(self) -> dict[str, int]:
        """The number of arguments, by name."""
        lines = logical_lines(self.folder / "unsupported.txt")
        return {name: int(number) for _, line in lines for name, number in (word.split("/") for word in line.split())}

    def unsupported_in_fortran(self) -> list[str]:
        lines = []
        for name, number in self.unsupported().items():
            ignored = "".join(f"HF_UNUSED void *argument{at}, " for at in range(number))
            lines += [f"int P{name}(void);", f"static void refuse_{name}({ignored}int *ierror)", "{",
                      f"    int error = P{name}();", "    if (ierror) *ierror = error;", "}"]
            lines += [f"HF_ALIAS({name.lower()}{ending}, refuse_{name});" for ending in ("_", "_f08_", "_f08ts_")]
        return lines

    def conversions_header(self) -> list[str]:
        functions = {}
        for family in self.families.values():
            functions.update(self.handle_conversions(family) if family.form == "handles" else
                             value_conversions(family) if family.form != "constants" else {})
        values = {name: each.value for name, each in STANDARD.items() if name.startswith("MPI_")} | self.values
        return ["#pragma once",
                *(f"#define HF_FOREIGN_{name[4:]} ({value})" for name, value in values.items() if "MPIX" not in name),
                *(f"static inline {signature}\n{{\n    {body}\n}}" for signature, body in functions.items())]

    def conversions_source(self) -> list[str]:
        lines = ['#include "libmpi/bindings/foreign/translate.h"', "", *self.handle_definitions(), ""]
        for name in self.unsupported():
            lines += [f"static int refuse_{name}(void)", "{", f'    return hf_unsupported("{name}");', "}"]
            lines += [f"HF_ALIAS({prefix}{name}, refuse_{name}, refuse_{name});" for prefix in ("", "P")]
        return lines

    def numbered_header(self) -> str:
        """Our mpi.h with this ABI's numbers. A handle has the one that Fortran uses."""
        def redefine(match: re.Match[str]) -> str:
            name, c_type, _ = match.groups()
            if name not in self.values:
                return "" if name.startswith("MPI_ABI_") else match[0]
            return f"#define {name} ({f'({c_type})' if c_type else ''}{self.values[name]})"

        text = DEFINITION.sub(redefine, STANDARD_HEADER)
        text = ENUMERATOR.sub(lambda match: f"{match[1]} = {self.values.get(match[1], match[2])}", text)
        text = re.sub(r"(?<=struct MPI_Status \{\n)[^}]*", self.status_fields, text)
        extra = [f"#define {name} ((MPI_Datatype){self.values[name]})"
                 for name in self.families["datatype"].counterparts]
        return text.replace("#define HOLDFAST 1", "\n".join([f"#define HOLDFAST_{self.name.upper()}_ABI 1", *extra]))

    def header(self) -> str:
        """The Fortran library for this ABI is built with it, and so are tests."""
        return self.for_c(self.numbered_header())


class Mpich(Abi):
    name = "mpich"
    status_fields = "    int MPI_internal[2];\n    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;\n"

    def handle_conversions(self, family: Family) -> dict[str, str]:
        cases = {value: family.counterparts.get(name, name) for name, value in family.values.items()}
        other = "hf_user_handle_in(value)"
        body = look_up(cases, other) if len(cases) > LONGEST_SWITCH else switch([*cases.items()], other)
        return {f"void *hf_{family.name}_in(int value)": body} if family.name != "file" else {}

    def handle_definitions(self) -> list[str]:
        handles = {STANDARD[name].value: value for family in self.handles for name, value in family.values.items()
                   if name in STANDARD}
        return ["const int hf_foreign_predefined[HF_PREDEFINED_HANDLES] = {",
                *(f"    [{ours:#x}] = {theirs}," for ours, theirs in handles.items()), "};"]

    def for_c(self, header: str) -> str:
        header = re.sub(r"struct MPI_ABI_(?!T_|File)\w+ \*", "int ", header)
        header = re.sub(r"(#define \w+_DUP_FN) .*", r"\1 MPIR_Dup_fn\nint MPIR_Dup_fn(int, int, void *, void *, "
                        "void *, int *);", header)
        return re.sub(r"#define (MPI_UNWEIGHTED|MPI_WEIGHTS_EMPTY|MPI_T_PVAR_ALL_HANDLES) \(\((.*)\)\d+\)",
                      r"extern \2 const \1;", header)


class OpenMpi(Abi):
    name = "openmpi"
    status_fields = "    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;\n    int MPI_internal[3];\n"

    def handle_conversions(self, family: Family) -> dict[str, str]:
        return {f"void *hf_{family.name}_in(void *value)": "return hf_handle_in(value);"}

    def handle_definitions(self) -> list[str]:
        lines, ours = [], {}
        for family in self.handles:
            names = {symbol: name for name, symbol in family.objects.items()}
            lines += [f"HF_DEFINE_OBJECT({symbol}, {family.object_bytes}, {family.values[name]}, "
                      f"{family.counterparts.get(name, name)});" for symbol, name in names.items()]
            listed = ", ".join(f"[{family.values[name]}] = &{symbol}" for symbol, name in names.items())
            lines += [f"void *const hf_{family.name}_by_number[HF_NUMBERED_OBJECTS] = {{{listed}}};"]
            ours.update({STANDARD[name].value: symbol for symbol, name in names.items() if name in STANDARD})
        return [*lines, "void *const hf_foreign_predefined[HF_PREDEFINED_HANDLES] = {",
                *(f"    [{value:#x}] = &{symbol}," for value, symbol in ours.items()), "};"]

    def for_c(self, header: str) -> str:
        for family in self.handles:
            for name, symbol in family.objects.items():
                header = re.sub(rf"(#define {name} \(\(\w+\))\d+\)",
                                rf"\1{symbol})\nextern char {symbol}[{family.object_bytes}];", header)
        return re.sub(r"#define (MPI_\w*(?:DUP|COPY|DELETE)_FN) \(\((\w+) \*\)\d\)",
                      r"#define \1 OMPI_C_\1\n\2 \1;", header)
