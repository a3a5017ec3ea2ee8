"""Writes the entry points of MPICH's ABI, each of which calls the standard ABI's."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import c_binding
from layer import Wrapper, adapter_name, c_function, handle_kind, is_array, takes_functions
from mpich_abi import Family
from table import Function, Parameter

# These, and all that take functions, are in libmpi/bindings/mpich/adapters.h.
ADAPTED = {"MPI_Abi_get_version", "MPI_Attr_get", "MPI_Comm_get_attr", "MPI_Get_processor_name", "MPI_Lookup_name",
           "MPI_Type_create_struct", "MPI_Type_get_contents", "MPI_Type_get_contents_c", "MPI_Win_get_attr"}
ERROR_PLACES = ["*.errorclass", "*error*.errorcode", "Error_*.errorcode", "*errhandler.errorcode", "Status_*.error"]
AFTERWARDS = {
    **{f"{verb}_error_{noun}": "hf_last_used_code_out();" for verb in ("Add", "Remove", "Delete")
       for noun in ("class", "code")},
    "Comm_spawn": "if (outcome_ == MPI_ERR_SPAWN) hf_spawn_errors_out(array_of_errcodes, 1, &maxprocs, root_, comm_);",
    "Comm_spawn_multiple": "if (outcome_ == MPI_ERR_SPAWN) "
                           "hf_spawn_errors_out(array_of_errcodes, count, array_of_maxprocs, root_, comm_);",
}


def their_type(text: str) -> str:
    text = re.sub(r"\bMPI_(Comm|Datatype|Errhandler|Group|Info|Message|Op|Request|Session|Win)\b", "int", text)
    text = re.sub(r"\bMPIX?_\w+_function\w*", "hf_function", text)
    return re.sub(r"\bMPI_Status\b", "struct hf_mpich_status", text)


@dataclass
class Body(Wrapper):
    families: list[Family] = field(default_factory=list)

    def family(self, parameter: Parameter) -> str:
        place = f"{self.function.name}.{parameter.name}"
        for name, patterns in [("error", ERROR_PLACES), *((each.name, each.places) for each in self.families)]:
            if parameter.kind.name in patterns or any(fnmatchcase(place, each) for each in patterns):
                return name
        return ""

    def add_handle(self, parameter: Parameter) -> None:
        name, kind, c_type = parameter.name, handle_kind(parameter), parameter.kind.c_type
        if parameter.direction == "in":
            return self.convert(name, c_type, f"hf_{kind}_in({name})")
        initial = f"{name} ? hf_{kind}_in(*{name}) : NULL" if parameter.direction == "inout" else "NULL"
        self.convert(name, c_type, f"{initial}, {name}_was = {name}_", f"({name} ? &{name}_ : NULL)")
        outward = "hf_file_out" if kind == "file" else "hf_handle_out"
        self.after.append(f"if ({name}_ != {name}_was) *{name} = {outward}({name}_);")

    def add_handles(self, parameter: Parameter) -> None:
        name, length = parameter.name, self.length(parameter)
        convert = "NULL" if parameter.direction == "out" else f"hf_{handle_kind(parameter)}_in"
        self.convert(name, parameter.kind.c_type + " *", f"hf_handles_in(&scratch_, {name}, {length}, {convert})")
        if parameter.direction != "in":
            self.after.append(f"hf_{'handles' if parameter.direction == 'out' else 'requests'}_out"
                              f"({name}_, {name}, {length});")

    def add_status(self, parameter: Parameter) -> None:
        name, length = parameter.name, "1"
        if is_array(parameter):
            length = self.length(parameter)
            self.convert(name, "MPI_Status *", f"hf_statuses_unset(&scratch_, {name}, {length})")
        else:
            self.before.append(f"MPI_Status {name}_room;")
            fill = "unset" if parameter.direction == "out" else "in"
            self.convert(name, "MPI_Status *", f"hf_status_{fill}({name}, &{name}_room)")
        if parameter.direction != "in":
            self.after.append(f"if ({name}_) hf_statuses_out({name}_, {name}, {length});")

    def add_values(self, parameter: Parameter, family: str) -> None:
        name, length = parameter.name, self.length(parameter)
        convert = "NULL" if parameter.direction == "out" else f"hf_{family}_in"
        self.convert(name, "int *", f"hf_values_in(&scratch_, {name}, {length}, {convert})")
        if parameter.direction != "in":
            self.after.append(f"hf_values_out({name}_, {name}, {length}, hf_{family}_out);")

    def add_value(self, parameter: Parameter, family: str) -> None:
        name, c_type = parameter.name, parameter.kind.c_type
        if parameter.direction == "in":
            return self.convert(name, c_type, f"hf_{family}_in({name})")
        initial = f"{name} ? hf_{family}_in(*{name}) : " * (parameter.direction == "inout")
        self.convert(name, c_type, initial + "HF_UNSET", f"({name} ? &{name}_ : NULL)")
        self.after.append(f"if ((int){name}_ != HF_UNSET) *{name} = hf_{family}_out({name}_);")

    def add(self, parameter: Parameter) -> None:
        name, kind = parameter.name, parameter.kind.name
        if handle_kind(parameter):
            (self.add_handles if is_array(parameter) else self.add_handle)(parameter)
        elif kind == "status":
            self.add_status(parameter)
        elif name == "location":
            pass  # MPI_Get_address gives MPICH's own value for MPI_IN_PLACE
        elif kind == "buffer" or (kind == "pointer" and name == "buffer"):
            self.convert(name, "void *", f"hf_buffer_in({name})")
        elif name == "buffer_addr":
            self.after.append(f"if (!outcome_) hf_detached_out({name});")
        elif family := self.family(parameter):
            (self.add_values if is_array(parameter) else self.add_value)(parameter, family)


def language_conversion(function: Function) -> list[str]:
    """MPICH's handles and statuses are the same in Fortran, except for files. Gives nothing for other calls."""
    names = [each.name for each in function.parameters]
    if re.fullmatch(r"Status_\w+2\w+", function.name):
        return [f"if (hf_is_ignored((const void *){names[0]}) || hf_is_ignored((const void *){names[1]}))",
                "    return HF_MPICH_ERR_ARG;",
                f"__builtin_memmove({names[1]}, {names[0]}, sizeof(struct hf_mpich_status));", "return MPI_SUCCESS;"]
    if function.name == "File_toint":
        return ["return file ? HF_CALL(File_toint)(file) : 0;"]
    if function.name == "File_fromint":
        return ["return file ? HF_CALL(File_fromint)(file) : NULL;"]
    return [f"return {names[0]};"] if function.name.endswith(("_toint", "_fromint")) else []


def statements(function: Function, families: list[Family], is_extra: bool) -> list[str]:
    if lines := language_conversion(function):
        return lines
    body = Body(function, families=families)
    for parameter in body.in_order():
        body.add(parameter)
    body.narrow_to_complete("count", "count = 1")
    if is_extra:
        body.before += [f"(void){each.name};" for each in function.parameters]
        call = body.with_arguments(function.call)
    elif function.names[0] in ADAPTED or takes_functions(function):
        call = body.call_of(adapter_name("mpich", function))
    else:
        call = body.call_of(f"HF_STANDARD(P{c_binding.linked_name(function, function.names[0])})")
    if "returns" in function.options:
        return body.around(f"return {call};")
    body.after += [AFTERWARDS[function.name]] if function.name in AFTERWARDS else []
    return body.around(f"int outcome_ = {call};") + ["return hf_result(outcome_);"]


def definition(function: Function, families: list[Family], is_extra: bool) -> list[str]:
    real = "P" + function.names[0]
    signature = their_type(c_binding.signature(function, "hf_" + real))
    aliases = [prefix + name for name in function.names for prefix in ("", "P")]
    return [f"{signature} HF_EXPORT_AS({real});", *c_function(signature, statements(function, families, is_extra)),
            *(f"HF_ALIAS({alias}, hf_{real}, {real});" for alias in aliases if alias != real), ""]
