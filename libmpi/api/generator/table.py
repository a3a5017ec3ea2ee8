"""Reads the API table. docs/api-table.md describes its syntax."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator

from kinds import Kind, kind_named

ENTRY = re.compile(r"(\w+)\((.*?)\)\s*(?:\{(.*?)\})?\s*(?:=\s*(.+))?")
PARAMETER = re.compile(r"(?:(out|inout) )?(\w+)(\?)? (\w+)(?:\[(.*?)\](\[\d+\])?)?")
OPTIONS = {"anytime", "collective", "extension", "files", "also", "raises", "returns", "silent", "only", "varargs",
           "unlocked", "opening", "lookup", "narrow", "unsaveable"}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str = "in"
    optional: bool = False
    length: str | None = None  # set for an array; empty when only the implementation knows it
    row: str = ""


@dataclass(frozen=True)
class Function:
    """One C entry point."""

    name: str
    parameters: tuple[Parameter, ...]
    call: str
    options: dict[str, str] = field(default_factory=dict)
    large: bool = False

    @property
    def names(self) -> list[str]:
        """The function's name, then its other spellings."""
        first = ("MPIX_" if "extension" in self.options else "MPI_") + self.name + ("_c" if self.large else "")
        return [first] + self.options.get("also", "").split()


@dataclass
class Table:
    includes: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)


def parse_parameter(text: str) -> Parameter:
    match = PARAMETER.fullmatch(text.strip())
    if not match:
        raise ValueError(f"cannot read the parameter '{text.strip()}'")
    direction, kind, optional, name, length, row = match.groups()
    return Parameter(name, kind_named(kind), direction or "in", bool(optional), length, row or "")


def collective_forms(blocking: Function) -> Iterator[Function]:
    """The blocking, nonblocking and persistent forms, which differ in the last argument of their one call."""
    request, info = parse_parameter("out request request"), parse_parameter("info? info")
    opening = blocking.call.removesuffix(")")
    yield replace(blocking, call=f"{opening}, HF_BLOCKING)")
    yield replace(blocking, name="I" + blocking.name.lower(), parameters=(*blocking.parameters, request),
                  call=f"{opening}, HF_NONBLOCKING(request))")
    yield replace(blocking, name=blocking.name + "_init", parameters=(*blocking.parameters, info, request),
                  call=f"{opening}, HF_PERSISTENT(request))")


def parse_entry(text: str) -> Iterator[Function]:
    match = ENTRY.fullmatch(text)
    if not match:
        raise ValueError("cannot read this entry")
    name, parameter_text, option_text, call = match.groups()
    parameters = tuple(parse_parameter(each) for each in parameter_text.split(",") if each.strip())
    pairs = (each.strip().partition("=") for each in (option_text or "").split(",") if each.strip())
    options = {key: value for key, _, value in pairs}
    if unknown := options.keys() - OPTIONS:
        raise ValueError(f"no option is called {unknown.pop()}")
    arguments = ", ".join(each.name for each in parameters)
    call = (call or f"hf_{name.lower()}(...)").replace("...", arguments)
    function = Function(name, parameters, call, options)
    for form in collective_forms(function) if "collective" in options else [function]:
        if options.get("only") != "large":
            yield form
        if options.get("only") != "small" and ("only" in options or any(p.kind.large_type for p in parameters)):
            yield replace(form, large=True)


def logical_lines(path: Path) -> list[tuple[int, str]]:
    """Lines without comments, each joined with the indented ones after it."""
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        text = line.partition("#")[0].strip()
        if text and line[0].isspace() and lines:
            lines[-1] = (lines[-1][0], f"{lines[-1][1]} {text}")
        elif text:
            lines.append((number, text))
    return lines


def read_table(path: Path) -> Table:
    table = Table()
    for number, text in logical_lines(path):
        try:
            if text.startswith("include "):
                table.includes.append(text.split()[1])
            else:
                table.functions.extend(parse_entry(text))
        except ValueError as problem:
            raise SystemExit(f"{path}:{number}: {problem}") from None
    return table
