"""Writes the entry points of MPICH's ABI and Open MPI's, each of which calls the standard ABI's. Both are compiled from
one source, with their own abi.h."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

import c_binding
from foreign_abi import read_families
from layer import Wrapper, adapter_name, c_function, handle_kind, is_array, takes_functions
from table import Function, Parameter

# These, and all that take functions, are in libmpi/bindings/foreign/adapters.h.
ADAPTED = {"MPI_Abi_get_version", "MPI_Attr_get", "MPI_Comm_get_attr", "MPI_Comm_split_type", "MPI_Get_version",
           "MPI_Type_create_struct", "MPI_Type_get_contents", "MPI_Type_get_contents_c", "MPI_Win_get_attr"}
# The calls that fill a string of a fixed size, which may be smaller in the other ABI.
STRING_SIZES = {"Error_string": "ERROR_STRING", "Get_library_version": "LIBRARY_VERSION_STRING",
                "Get_processor_name": "PROCESSOR_NAME", "Info_get_nthkey": "INFO_KEY", "Lookup_name": "PORT_NAME",
                **{f"{kind}_get_name": "OBJECT_NAME" for kind in ("Comm", "Type", "Win")}}
FAMILIES = read_families().values()
ERROR_PLACES = ["*.errorclass", "*error*.errorcode", "Error_*.errorcode", "*errhandler.errorcode", "Status_*.error"]
AFTERWARDS = {
    **{f"{verb}_error_{noun}": "hf_last_used_code_out();" for verb in ("Add", "Remove", "Delete")
       for noun in ("class", "code")},
    "Comm_spawn": "if (outcome_ == MPI_ERR_SPAWN) hf_spawn_errors_out(array_of_errcodes, 1, &maxprocs, root_, comm_);",
    "Comm_spawn_multiple": "if (outcome_ == MPI_ERR_SPAWN) "
                           "hf_spawn_errors_out(array_of_errcodes, count, array_of_maxprocs, root_, comm_);",
}


def their_type(text: str) -> str:
    text = re.sub(r"\bMPI_(Comm|Datatype|Errhandler|Group|Info|Message|Op|Request|Session|Win)\b",
                  "hf_foreign_handle", text)
    text = re.sub(r"\bMPIX?_\w+_function\w*", "hf_function", text)
    return re.sub(r"\bMPI_Status\b", "struct hf_foreign_status", text)


@dataclass
class Body(Wrapper):
    def family(self, parameter: Parameter) -> str:
        place = f"{self.function.name}.{parameter.name}"
        for name, patterns in [("error", ERROR_PLACES), *((each.name, each.places) for each in FAMILIES)]:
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

    def add_string(self, name: str) -> None:
        size = f"MAX_{STRING_SIZES[self.function.name]}"
        length = "resultlen" if any(each.name == "resultlen" for each in self.function.parameters) else "NULL"
        self.before.append(f"char {name}_room[MPI_{size}];")
        self.convert(name, "char *", f"{name} ? {name}_room : NULL")
        self.after.append(f"if (!outcome_) hf_string_out({name}_, {name}, HF_FOREIGN_{size}, {length});")

    def add(self, parameter: Parameter) -> None:
        name, kind = parameter.name, parameter.kind.name
        if handle_kind(parameter):
            (self.add_handles if is_array(parameter) else self.add_handle)(parameter)
        elif kind == "status":
            self.add_status(parameter)
        elif name == "location":
            pass  # MPI_Get_address gives the program's own value for MPI_IN_PLACE
        elif kind == "buffer" or (kind == "pointer" and name == "buffer"):
            self.convert(name, "void *", f"hf_buffer_in({name})")
        elif name == "buffer_addr":
            self.after.append(f"if (!outcome_) hf_detached_out({name});")
        elif name.endswith("weights"):
            self.convert(name, "int *", f"hf_weights_in({name})")
        elif parameter.kind.c_type == "MPI_T_pvar_handle" and parameter.direction == "in":
            self.convert(name, "MPI_T_pvar_handle", f"hf_pvar_in({name})")
        elif kind == "string" and parameter.direction == "out" and self.function.name in STRING_SIZES:
            self.add_string(name)
        elif family := self.family(parameter):
            (self.add_values if is_array(parameter) else self.add_value)(parameter, family)


def language_conversion(function: Function) -> list[str]:
    """Converts a handle or a status between C and Fortran. Gives nothing for other calls."""
    names = [each.name for each in function.parameters]
    if re.fullmatch(r"Status_\w+2\w+", function.name):
        return [f"if (hf_is_ignored((const void *){names[0]}) || hf_is_ignored((const void *){names[1]}))",
                "    return HF_FOREIGN_ERR_ARG;",
                f"__builtin_memmove({names[1]}, {names[0]}, sizeof(struct hf_foreign_status));", "return MPI_SUCCESS;"]
    if match := re.fullmatch(r"(\w+)_(to|from)int", function.name):
        kind = match[1].lower().replace("type", "datatype")
        return [f"return hf_file_{match[2]}_int(file);" if kind == "file" else
                f"return HF_{match[2].upper()}_INT({kind}, {names[0]});"]
    return []


def statements(function: Function, is_extra: bool) -> list[str]:
    if lines := language_conversion(function):
        return lines
    body = Body(function)
    for parameter in body.in_order():
        body.add(parameter)
    body.narrow_to_complete("hf_find_complete_request(count, array_of_requests)", "count = 1")
    if is_extra:
        body.before += [f"(void){each.name};" for each in function.parameters]
        call = body.with_arguments(function.call)
    elif function.names[0] in ADAPTED or takes_functions(function):
        call = body.call_of(adapter_name("foreign", function))
    else:
        call = body.call_of(f"HF_STANDARD(P{c_binding.linked_name(function, function.names[0])})")
    if "returns" in function.options:
        return body.around(f"return {call};")
    body.after += [AFTERWARDS[function.name]] if function.name in AFTERWARDS else []
    body.before.insert(0, "HF_NOTE_CALLER(HF_FOREIGN_BINDING);")
    return body.around(f"int outcome_ = {call};") + ["return hf_result(outcome_);"]


def definition(function: Function, is_extra: bool) -> list[str]:
    real = "P" + function.names[0]
    signature = their_type(c_binding.signature(function, "hf_" + real))
    aliases = [prefix + name for name in function.names for prefix in ("", "P")]
    return [f"{signature} HF_EXPORT_AS({real});", *c_function(signature, statements(function, is_extra)),
            *(f"HF_ALIAS({alias}, hf_{real}, {real});" for alias in aliases if alias != real),
            *(f"HF_ALIAS_FOR_OPENMPI({alias.replace('MPI_', 'MPIX_')}, hf_{real}, {real});" for alias in aliases
              if "collective" in function.options and alias.endswith("_init")), ""]
