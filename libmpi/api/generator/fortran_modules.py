"""Writes what a Fortran program is compiled with: mpif.h, and the modules mpi and mpi_f08."""

import re
from itertools import groupby

import c_binding
import fortran
from constants import Constant, read_constants
from foreign_abi import Mpich
from layer import HANDLE_TYPES, handle_kind, is_array, takes_functions
from table import Function, Parameter

ADDRESS, OFFSET, COUNT = (f"integer(MPI_{kind}_KIND)" for kind in ("ADDRESS", "OFFSET", "COUNT"))
INTEGERS = {"int": "integer", "MPI_Aint": ADDRESS, "void *const": ADDRESS, "MPI_Offset": OFFSET, "MPI_Count": COUNT}
KEYWORDS = {"assertions": "assert"}
POINTER = "type(c_ptr), value"


def conversion(count: str) -> list[tuple[str, str]]:
    return [(POINTER, "userbuf"), ("type(MPI_Datatype)", "datatype"), (count, "count"), (POINTER, "filebuf"),
            (OFFSET, "position"), (ADDRESS, "extra_state"), ("integer", "ierror")]


# The arguments of mpi_f08's callbacks.
CALLBACKS = {
    "MPI_User_function": [(POINTER, "invec, inoutvec"), ("integer", "len"), ("type(MPI_Datatype)", "datatype")],
    "MPI_User_function_c": [(POINTER, "invec, inoutvec"), (COUNT, "len"), ("type(MPI_Datatype)", "datatype")],
    "MPI_Grequest_query_function": [(ADDRESS, "extra_state"), ("type(MPI_Status)", "status"), ("integer", "ierror")],
    "MPI_Grequest_free_function": [(ADDRESS, "extra_state"), ("integer", "ierror")],
    "MPI_Grequest_cancel_function": [(ADDRESS, "extra_state"), ("logical", "complete"), ("integer", "ierror")],
    "MPI_Datarep_extent_function": [("type(MPI_Datatype)", "datatype"), (ADDRESS, "extent, extra_state"),
                                    ("integer", "ierror")],
    "MPI_Datarep_conversion_function": conversion("integer"),
    "MPI_Datarep_conversion_function_c": conversion(COUNT),
    **{f"MPI_{kind}_errhandler_function": [(f"type(MPI_{kind})", kind.lower()), ("integer", "error_code")]
       for kind in ("Comm", "File", "Session", "Win")},
}
PREDEFINED_CALLBACKS = {"MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function"}
for kind, handle in ("Comm", "comm"), ("Type", "datatype"), ("Win", "win"):
    opening = [(f"type(MPI_{handle})", handle), ("integer", f"{kind.lower()}_keyval")]
    CALLBACKS[f"MPI_{kind}_copy_attr_function"] = opening + [
        (ADDRESS, "extra_state, attribute_val_in, attribute_val_out"), ("logical", "flag"), ("integer", "ierror")]
    CALLBACKS[f"MPI_{kind}_delete_attr_function"] = opening + [
        (ADDRESS, "attribute_val, extra_state"), ("integer", "ierror")]
    for ending, role in ("DUP", "copy"), ("NULL_COPY", "copy"), ("NULL_DELETE", "delete"):
        PREDEFINED_CALLBACKS[f"MPI_{kind.upper()}_{ending}_FN"] = f"MPI_{kind}_{role}_attr_function"

KINDS = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8, "MPI_COUNT_KIND": 8}
# Old programs name these. No datatype has them, and the numbers are MPICH's.
REMOVED_COMBINERS = {"MPI_COMBINER_HVECTOR_INTEGER": 5, "MPI_COMBINER_HINDEXED_INTEGER": 8,
                     "MPI_COMBINER_STRUCT_INTEGER": 11}
# libmpi/bindings/fortran/glue.h has the other half of these.
COMMON_BLOCKS = ["/MPIPRIV1/ MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE", "/MPIPRIVC/ MPI_ARGVS_NULL, MPI_ARGV_NULL",
                 "/MPIPRIV2/ MPI_STATUSES_IGNORE, MPI_ERRCODES_IGNORE", "/MPIFCMB5/ MPI_UNWEIGHTED",
                 "/MPIFCMB9/ MPI_WEIGHTS_EMPTY", "/MPIFCMBA/ MPI_BUFFER_AUTOMATIC"]
OPENMPI_BLOCKS = [f"/MPI_FORTRAN_{name}/ MPI_{name}" for name in re.findall(r"MPI_(\w+)", " ".join(COMMON_BLOCKS))]


def fortran_constants(header: str) -> dict[str, Constant]:
    keyvals = Mpich().families["keyval"].values.keys() - {"MPI_KEYVAL_INVALID"} if "MPICH_ABI" in header else set()
    constants = {name: Constant("int", value) for name, value in REMOVED_COMBINERS.items()}
    for name, constant in read_constants(header).items():
        if name.startswith("MPI_T_") or "*" in constant.c_type:
            continue
        # Fortran counts from 1, and its strings have no final null.
        shift = int(name in keyvals or bool(re.fullmatch("MPI_F_(SOURCE|TAG|ERROR)", name))) - ("_MAX_" in name)
        constants[name.replace("MPI_F_", "MPI_")] = Constant(constant.c_type, constant.value + shift)
    return constants


def constant_lines(header: str, f08: bool) -> list[str]:
    lines = []
    for name, constant in fortran_constants(header).items():
        if f08 and constant.c_type in HANDLE_TYPES:
            lines.append(f"type({constant.c_type}), parameter :: {name} = {constant.c_type}({constant.value})")
        else:
            lines += [f"{INTEGERS.get(constant.c_type, 'integer')} {name}", f"parameter ({name} = {constant.value})"]
    for name in "MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING":
        lines += [f"logical {name}", f"parameter ({name} = .{str(f08).lower()}.)"]
    lines += ["type(MPI_Status) MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)"] if f08 else [
        "integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)", "integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)"]
    lines += ["integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC", "integer MPI_ERRCODES_IGNORE(1)",
              "integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)", "character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)"]
    lines += [f"common {block}" for block in (OPENMPI_BLOCKS if "OPENMPI_ABI" in header else COMMON_BLOCKS)]
    externals = [*PREDEFINED_CALLBACKS, "MPI_DUP_FN", "MPI_NULL_COPY_FN", "MPI_NULL_DELETE_FN"]
    return lines + [f"external {name}" for name in externals if not f08]


def kind_lines() -> list[str]:
    return [line for name, size in KINDS.items() for line in (f"integer {name}", f"parameter ({name} = {size})")]


def result_type(function: Function) -> str:
    return {"double": "real(8)", "int": "integer", "MPI_Aint": ADDRESS, "": ""}[fortran.result_type(function)]


def include_file(header: str, functions: list[Function]) -> list[str]:
    """For fixed form and free form alike."""
    lines = kind_lines() + constant_lines(header, False)
    for function in functions:
        if fortran.has_fortran(function) and result_type(function):
            names = f"MPI_{function.name}, PMPI_{function.name}"
            lines += [f"{result_type(function)} {names}", f"external {names}"]
    return ["! Holdfast's mpif.h, generated from its mpi.h.", *(" " * 6 + line.upper() for line in lines)]


def type_of(function: Function, parameter: Parameter, f08: bool) -> str:
    name, kind = parameter.name, parameter.kind.name
    if fortran.is_choice(parameter) or (name in ("buffer_addr", "baseptr") and not f08):
        return "type(*)"
    if name in ("buffer_addr", "baseptr"):
        return "type(c_ptr)"
    if name in ("extra_state", "attribute_val"):
        return ADDRESS if fortran.has_f08(function) else "integer"
    if kind == "logical" or name in ("logical_true", "logical_false"):
        return "logical"
    if kind == "function":
        return f"procedure({parameter.kind.c_type})" if f08 else "external"
    if kind in fortran.CHARACTERS:
        return "character(len=*)"
    if handle_kind(parameter) or kind == "status":
        return f"type({parameter.kind.c_type})" if f08 or name == "f08_status" else "integer"
    if parameter.kind.c_type not in INTEGERS:
        raise SystemExit(f"{function.name}.{name} has no type in Fortran; see fortran_modules.py")
    return INTEGERS[c_binding.c_type(function, parameter)]


def shape_of(parameter: Parameter, f08: bool) -> str:
    if parameter.kind.name == "status" and not f08 and parameter.name != "f08_status":
        return "(MPI_STATUS_SIZE, *)" if is_array(parameter) else "(MPI_STATUS_SIZE)"
    if parameter.row or parameter.kind.name == "argv":
        return f"({parameter.row.strip('[]') or 'count'}, *)"
    return "(*)" * (is_array(parameter) or parameter.name.endswith("weights"))


def declaration(function: Function, parameter: Parameter, f08: bool) -> list[str]:
    name, kind = KEYWORDS.get(parameter.name, parameter.name), parameter.kind.name
    base = type_of(function, parameter, f08)
    if base == "type(*)" and not f08:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"type(*) :: {name}(*)"]
    # Outputs have no intent: a compiler may discard what an INTENT(OUT) argument held, which calls may leave alone.
    reads = f08 and parameter.direction == "in" and kind not in ("pointer", "function")
    reads = reads and function.name != "Get_address"
    lasting = base == "type(*)" or (name == "flag" and function.name == "Comm_iagree")
    attributes = ", intent(in)" * reads + ", asynchronous" * (f08 and lasting)
    return [f"{base}{attributes} :: {name}{'(..)' if base == 'type(*)' else shape_of(parameter, f08)}"]


def body(name: str, arguments: list[str], declarations: list[str], result: str = "") -> list[str]:
    unit = "function" if result else "subroutine"
    return [f"{unit} {name}({', '.join(arguments)})", "import", *declarations,
            *[f"{result} :: {name}"] * bool(result), f"end {unit}"]


def interface(function: Function, name: str, f08: bool) -> list[str]:
    own, ierror = fortran.parameters(function), fortran.has_ierror(function)
    # A bound must be declared before its array.
    declarations = [line for each in sorted(own, key=is_array) for line in declaration(function, each, f08)]
    declarations += [f"integer{', optional, intent(out)' * f08} :: ierror"] * ierror
    return body(name, [KEYWORDS.get(each.name, each.name) for each in own] + ["ierror"] * ierror, declarations,
                result_type(function))


def can_tell_apart(small: Function, large: Function) -> bool:
    """Addresses and counts are the same kind of integer."""
    def types(function: Function) -> list[str]:
        return [type_of(function, each, True).replace(COUNT, ADDRESS) for each in fortran.parameters(function)]
    return types(small) != types(large)


def generic_interfaces(variants: list[Function]) -> list[str]:
    lines = []
    for name in (prefix + base for base in fortran.base_names(variants[0]) for prefix in ("", "P")):
        for function in variants:
            if not function.large or can_tell_apart(variants[0], function):
                generic = name + "_c" * (function.large and takes_functions(function))
                lines += [f"interface {generic}", *interface(function, fortran.f08_name(function, name), True),
                          "end interface"]
    return lines


def only_fortran(f08: bool) -> list[str]:
    lines = []
    for prefix in "", "P":
        size = ["type(*), intent(in) :: x(..)", "integer :: size", "integer, optional :: ierror"]
        lines += ["interface", *body(f"{prefix}MPI_Sizeof", ["x", "size", "ierror"], size), "end interface"]
        buffer = ["type(*), asynchronous :: buf(..)"] if f08 else ["!GCC$ ATTRIBUTES NO_ARG_CHECK :: buf",
                                                                   "type(*) :: buf(*)"]
        name = f"{prefix}MPI_F_sync_reg"
        lines += [f"interface {name * f08}", *body(name + "_f08ts" * f08, ["buf"], buffer), "end interface"]
    return lines


def types_module(header: str) -> list[str]:
    lines = ["module mpi_f08_types", "implicit none", *kind_lines(), "type, bind(c) :: MPI_Status"]
    constants = read_constants(header)
    fields = {constants[f"MPI_F_{name}"].value: f"MPI_{name}" for name in ("SOURCE", "TAG", "ERROR")}
    lines += [f"integer(4) :: {fields.get(at, f'MPI_internal_{at}')}"
              for at in range(constants["MPI_F_STATUS_SIZE"].value)] + ["end type"]
    procedures = []
    for c_type, kind in HANDLE_TYPES.items():
        lines += [f"type, bind(c) :: {c_type}", "integer(4) :: MPI_VAL", "end type"]
        for operator, name in ("==", f"mpi_{kind}_eq"), ("/=", f"mpi_{kind}_neq"):
            lines += [f"private :: {name}", f"interface operator({operator})", f"module procedure {name}",
                      "end interface"]
            procedures += [f"elemental logical function {name}(left, right)",
                           f"type({c_type}), intent(in) :: left, right",
                           f"{name} = left%MPI_VAL {operator} right%MPI_VAL", "end function"]
    return lines + ["contains", *procedures, "end module"]


def old_module(header: str, functions: list[Function]) -> list[str]:
    lines = ["module mpi", "use mpi_f08_types", "implicit none", *constant_lines(header, False), "interface"]
    lines += [line for function in functions if not function.large for base in fortran.base_names(function)
              for prefix in ("", "P") for line in interface(function, prefix + base, False)]
    return lines + ["end interface", *only_fortran(False), "end module"]


def f08_module(header: str, functions: list[Function]) -> list[str]:
    lines = ["module mpi_f08", "use, intrinsic :: iso_c_binding, only: c_ptr", "use mpi_f08_types", "implicit none",
             "private :: c_ptr", *constant_lines(header, True), "abstract interface"]
    for name, groups in CALLBACKS.items():
        lines += body(name, [names for _, names in groups], [f"{base} :: {names}" for base, names in groups])
    predefined = {**PREDEFINED_CALLBACKS, "MPI_CONVERSION_FN_NULL_C": "MPI_Datarep_conversion_function_c"}
    lines += ["end interface", *(f"procedure({kind}) :: {name}" for name, kind in predefined.items())]
    for _, variants in groupby(filter(fortran.has_f08, functions), lambda each: each.name):
        lines += generic_interfaces(list(variants))
    return lines + [*only_fortran(True), "end module"]


def modules(header: str, all_functions: list[Function]) -> list[str]:
    functions = sorted(filter(fortran.has_fortran, all_functions), key=lambda each: (each.name, each.large))
    return ["! Generated from the API table.", *types_module(header), *old_module(header, functions),
            *f08_module(header, functions)]


def handle_constants(header: str) -> list[str]:
    """Open MPI's names for the types of exact width lack the _t."""
    return [f"HF_HANDLE_CONSTANT({name.lower()}, {name.lower().removesuffix('_t')}, {constant.value})"
            for name, constant in read_constants(header).items() if constant.c_type in HANDLE_TYPES]
