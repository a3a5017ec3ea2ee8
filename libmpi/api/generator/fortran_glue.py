"""Writes the Fortran procedures, in C. mpif.h and the mpi module share theirs, and so does mpi_f08 unless it has a
buffer: a handle's type is one integer, and an absent ierror is a null pointer."""

import re
from dataclasses import dataclass

import c_binding
import fortran
from layer import Wrapper, adapter_name, c_function, handle_kind, is_array, takes_functions
from table import Function, Parameter

# These, and all that take functions, are declared in libmpi/bindings/fortran/glue.h.
ADAPTED = re.compile(r"\w+_[gs]et_attr|Attr_put|Attr_get|Info_get_string|Session_get_nth_pset")
KEEPS_LEADING_BLANKS = re.compile(r"\w+_set_name|Add_error_string")
NEEDS_ONLY_ADDRESS = re.compile(r"Get_address|Free_mem|Win_detach|File_\w+_end|Fetch_and_op|Compare_and_swap")
NEEDS_CONTIGUOUS = re.compile(r"Win_create|Win_attach|\w+_attach(_buffer)?")
NEEDS_SIGNATURE = re.compile(r"File_\w+|\w+_external|\w+ccumulate")
COMPLETES = re.compile(r"(Wait|Test)(all|any|some)?|Request_get_status\w*")


def c_prefix(kind: str) -> str:
    return "PMPI_Type" if kind == "datatype" else f"PMPI_{kind.capitalize()}"


@dataclass
class Body(Wrapper):
    f08: bool = False

    def named(self, name: str) -> bool:
        return any(each.name == name for each in self.function.parameters)

    def makes_request(self) -> bool:
        return any(handle_kind(each) == "request" and each.direction == "out" for each in self.function.parameters)

    def watch_requests(self, handles: str, converted: str, length: str) -> None:
        """For the copies of array sections that requests have."""
        if self.function.name in ("Start", "Startall"):
            self.before.append(f"hf_copies_refresh({handles}, {length});")
        elif self.function.name == "Request_free":
            self.before.append(f"hf_copies_abandon(*{handles});")
        elif COMPLETES.fullmatch(self.function.name):
            self.after.append(f"hf_copies_settle({handles}, {converted}, {length});")

    def add_handle(self, parameter: Parameter) -> None:
        name, kind, c_type = parameter.name, handle_kind(parameter), parameter.kind.c_type
        inward, outward = f"HF_F2C({c_prefix(kind)}_f2c, *{name})", "hf_c2f"
        if kind == "file":
            inward, outward = f"PMPI_File_f2c(*{name})", "PMPI_File_c2f"
        initial = f"MPI_{kind.upper()}_NULL" if parameter.direction == "out" else inward
        self.convert(name, c_type, initial, f"{'&' * (parameter.direction != 'in')}{name}_")
        if kind == "request" and parameter.direction != "out":
            self.watch_requests(name, f"&{name}_", "1")
        if parameter.direction != "in":
            if_freed = f"if ({name}_ == MPI_{kind.upper()}_NULL) " * (parameter.direction == "inout")
            self.after.append(f"{if_freed}*{name} = {outward}({name}_);")

    def add_handles(self, parameter: Parameter) -> None:
        name, kind, length = parameter.name, handle_kind(parameter), self.length(parameter)
        initial = f"hf_{kind}s_unset(&scratch_, {length})" if parameter.direction == "out" else \
            f"hf_{kind}_handles_in(&scratch_, {name}, {length})"
        self.convert(name, parameter.kind.c_type + " *", initial)
        if kind == "request":
            self.watch_requests(name, f"{name}_", length)
        if parameter.direction != "in":
            self.after.append(f"hf_{kind}s_out({name}_, {name}, {length});")

    def add_characters(self, parameter: Parameter) -> None:
        name, kind = parameter.name, parameter.kind.name
        text = f"&scratch_, {name}, {name}_length"
        if kind == "string" and parameter.direction == "out":
            self.convert(name, "char *", "hf_string_unset(&scratch_)")
            self.after.append(f"hf_string_out({name}_, {name}, {name}_length);")
        elif kind == "string":
            keep_leading = bool(KEEPS_LEADING_BLANKS.fullmatch(self.function.name))
            self.convert(name, "char *", f"hf_string_in({text}, {str(keep_leading).lower()})")
        elif name == "argv":
            self.convert(name, "char **", f"hf_argv_in({text}, {self.with_arguments('hf_is_root(root, comm)')})")
        else:
            self.convert(name, parameter.kind.c_type + "*",
                         f"hf_{'argvs' if kind == 'argv' else 'strings'}_in({text}, {self.length(parameter)})")

    def add_section(self, parameter: Parameter) -> None:
        function, name = self.function, parameter.name
        if NEEDS_ONLY_ADDRESS.fullmatch(function.name):
            return self.convert(name, "void *", f"hf_section_address({name})")
        if NEEDS_CONTIGUOUS.fullmatch(function.name):
            return self.convert(name, "void *", f"hf_section_whole(&sections_, {name})")
        if self.named("partitions"):
            self.convert("count", "MPI_Count", "*count")
            return self.convert(name, "void *",
                                f"hf_section_partitions(&sections_, {name}, *partitions, &count_, &datatype_)")
        written = int(parameter.direction != "in" or parameter.kind.name == "pointer")
        count, datatype, *_ = *function.parameters[function.parameters.index(parameter) + 1:], None, None
        if "collective" in function.options or function.name == "Reduce_local" or not (
                count and count.kind.name == "count" and datatype and handle_kind(datatype) == "datatype"):
            return self.convert(name, "void *", f"hf_section_copy(&sections_, {name}, {written})")
        # The end of these shows in no request.
        unseen = function.name.endswith("_begin") or (self.named("win") and not self.makes_request())
        uses = ["HF_SECTION_WRITTEN"] * written + ["HF_SECTION_UNWATCHED"] * unseen
        uses += ["HF_SECTION_TYPED"] * bool(NEEDS_SIGNATURE.fullmatch(function.name))
        self.convert(count.name, "MPI_Count", f"*{count.name}")
        self.convert(name, "void *", f"hf_section_describe(&sections_, {name}, &{count.name}_, &{datatype.name}_, "
                                     f"{' | '.join(uses) or 0})")

    def add_index(self, parameter: Parameter) -> None:
        name = parameter.name
        self.before.append(f"*{'outcount' if is_array(parameter) else name} = MPI_UNDEFINED;")
        self.after.append(f"hf_indices_out({name}, {'*outcount' if is_array(parameter) else 1});")

    def add(self, parameter: Parameter) -> None:
        name, kind = parameter.name, parameter.kind.name
        if fortran.is_command_line(self.function, parameter):
            self.arguments[name] = "0"
        elif handle_kind(parameter):
            (self.add_handles if is_array(parameter) else self.add_handle)(parameter)
        elif kind in fortran.CHARACTERS:
            self.add_characters(parameter)
        elif fortran.is_choice(parameter):
            self.add_section(parameter) if self.f08 else self.convert(name, "void *", f"hf_buffer_in({name})")
        elif name == "buffer_addr" and self.f08:
            self.after.append(f"if (!error_) hf_detached_out({name});")
        elif name == "buffer_addr":
            self.arguments[name] = f"((void){name}, &(void *){{0}})"
        elif kind == "status":
            self.arguments[name] = f"hf_status_in({name})"
        elif special := re.search("(weights|errcodes)$", name):
            self.arguments[name] = f"hf_{special[0]}_in({name})"
        elif kind == "index":
            self.add_index(parameter)
        elif kind == "logical" and parameter.direction == "out" and not is_array(parameter):
            self.after.append(f"if (!error_) *{name} = *{name} != 0;")
        elif parameter.direction == "in" and not is_array(parameter) and kind not in ("pointer", "function"):
            self.arguments[name] = f"(*{name})"

    def refusal(self) -> str:
        """What stands in place of the call when a section cannot be used."""
        owner = c_binding.Body(self.function).owner()
        call = f"{c_prefix(owner.kind.struct)}_call_errhandler({owner.name}_" if owner else \
            "PMPI_Comm_call_errhandler(MPI_COMM_SELF"
        return f"sections_.refusal ? ({call}, sections_.refusal), sections_.refusal) : "


def declare(function: Function, parameter: Parameter, f08: bool) -> str:
    kind = parameter.kind.name
    if fortran.is_choice(parameter) and f08:
        return f"const struct hf_section *{parameter.name}"
    if kind in fortran.CHARACTERS:
        return f"char *{parameter.name}"
    if kind == "function":
        return f"hf_function *{parameter.name}"
    if parameter.row or kind == "status":
        return f"void *{parameter.name}"
    return f"{'int' if handle_kind(parameter) else c_binding.c_type(function, parameter)} *{parameter.name}"


def statements(function: Function, f08: bool) -> list[str]:
    body = Body(function, f08=f08)
    for parameter in body.in_order():
        body.add(parameter)
    body.narrow_to_complete("hf_find_complete(*count, NULL, array_of_requests, HF_HANDLE_BITS)",
                            "count = (int *)&hf_one")
    adapted = ADAPTED.fullmatch(function.name) or takes_functions(function)
    call = body.call_of(adapter_name("fortran", function) if adapted else "P" + function.names[0])
    if not fortran.has_ierror(function):
        return [f"{'return ' * bool(fortran.result_type(function))}{call};"]
    if any("&sections_" in line for line in body.before):
        body.before.insert(0, "struct hf_sections sections_ = {0};")
        request = "request_" if body.makes_request() else "MPI_REQUEST_NULL"
        body.after.insert(0, f"hf_sections_finish(&sections_, {request}, {int(function.name.endswith('_init'))});")
        call = body.refusal() + call
    body.before.insert(0, "HF_NOTE_CALLER(HF_FORTRAN_BINDING);")
    return body.around(f"int error_ = {call};") + ["if (ierror) *ierror = error_;"]


def only_if(condition: str, lines: list[str]) -> list[str]:
    return [f"#{condition}", *lines, "#endif"] if lines else []


def symbols(names: list[str]) -> list[str]:
    return [f"{prefix}{name.lower()}_" for name in names for prefix in ("p", "")]


def aliases(names: list[str], real: str) -> list[str]:
    return [f"HF_ALIAS({name}, {real});" for name in names]


def procedure(function: Function, f08: bool, names: list[str]) -> list[str]:
    own = fortran.parameters(function)
    declared = [declare(function, each, f08) for each in own] + ["int *ierror"] * fortran.has_ierror(function)
    declared += [f"size_t {each.name}_length" for each in own if each.kind.name in fortran.CHARACTERS]
    real, *others = symbols(names)
    signature = f"{fortran.result_type(function) or 'void'} {real}({', '.join(declared) or 'void'})"
    return [f"HF_EXPORT {signature};", *c_function(signature, statements(function, f08)), *aliases(others, real),
            *only_if("ifdef HOLDFAST_MPICH_ABI", aliases(mpich_f08_symbols(function) * f08, real)), ""]


def mpich_f08_symbols(function: Function) -> list[str]:
    """Its twins for profilers have another prefix, and before version 4.1 its large counts had another ending."""
    base = fortran.base_names(function)[0]
    names = [fortran.f08_name(function, base)]
    names += [names[0].replace("_c_f08", "_f08") + "_large"] * function.large
    return [f"{name.lower()}_" for name in names[1:] + ["P" + name.replace("_", "R_", 1) for name in names]]


def openmpi_symbols(function: Function) -> list[str]:
    """Its mpi_f08 passes a buffer's address, as mpif.h does. Its version 4 has persistent collectives as extensions."""
    names = [name + "_f08" for name in fortran.base_names(function) if fortran.has_choice(function)]
    if "collective" in function.options and function.name.endswith("_init"):
        names += [f"MPIX_{function.name}", f"MPIX_{function.name}_f08"]
    return symbols(names)


def definitions(function: Function) -> list[str]:
    if not fortran.has_fortran(function):
        return []
    old_names = fortran.base_names(function)
    new_names = [fortran.f08_name(function, name) for name in old_names]
    if any(each.name == "baseptr" for each in function.parameters):
        old_names += [name + "_cptr" for name in old_names]
    if function.large:
        return only_if("ifndef HOLDFAST_OPENMPI_ABI", procedure(function, True, new_names))
    if not fortran.has_f08(function):
        return procedure(function, False, old_names)
    if fortran.has_choice(function):
        lines = procedure(function, False, old_names)
        lines += only_if("ifndef HOLDFAST_OPENMPI_ABI", procedure(function, True, new_names))
    elif any(each.name == "buffer_addr" for each in function.parameters):
        lines = procedure(function, False, old_names) + procedure(function, True, new_names)
    else:
        lines = procedure(function, True, old_names + new_names)
    return lines + only_if("ifdef HOLDFAST_OPENMPI_ABI", aliases(openmpi_symbols(function), symbols(old_names)[0]))
