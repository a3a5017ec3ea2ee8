"""Which of the API table's functions and parameters Fortran has, and what their procedures are called."""

import re
from dataclasses import replace

from table import Function, Parameter

ONLY_C = re.compile(r"T_\w+|\w+_(toint|fromint|with_state)|Type_create_section|Status_(c2\w+|\w+2c)")
DEPRECATED = re.compile(r"Keyval_\w+|Attr_\w+")
CHARACTERS = ("string", "strings", "argv")


def has_fortran(function: Function) -> bool:
    return not ONLY_C.fullmatch(function.name)


def has_f08(function: Function) -> bool:
    return not DEPRECATED.fullmatch(function.name)


def is_command_line(function: Function, parameter: Parameter) -> bool:
    return parameter.name in ("argc", "argv") and function.name != "Comm_spawn"


def parameters(function: Function) -> list[Parameter]:
    return [each for each in function.parameters if not is_command_line(function, each)]


def is_choice(parameter: Parameter) -> bool:
    """Whether it is a buffer of any type."""
    return parameter.kind.name == "buffer" or (parameter.kind.name == "pointer"
                                               and parameter.name in ("base", "buf", "buffer"))


def has_choice(function: Function) -> bool:
    return any(is_choice(each) for each in function.parameters)


def has_ierror(function: Function) -> bool:
    return "returns" not in function.options


def result_type(function: Function) -> str:
    """In C; empty for a subroutine."""
    return function.options.get("returns", "") if function.name != "Pcontrol" else ""


def base_names(function: Function) -> list[str]:
    return replace(function, large=False).names


def f08_name(function: Function, base: str) -> str:
    return f"{base}{'_c' * function.large}_f08{'ts' * has_choice(function)}"
