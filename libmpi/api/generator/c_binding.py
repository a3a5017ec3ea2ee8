"""Writes the standard ABI's prototypes and entry points."""

import re
from dataclasses import dataclass, field, replace

from kinds import KINDS
from table import Function, Parameter

ALWAYS_POINTERS = ("buffer", "pointer", "string", "status", "function", "weights")
ERROR_HANDLING = ("comm", "win", "file", "session")


def c_type(function: Function, parameter: Parameter) -> str:
    return parameter.kind.large_type if function.large and parameter.kind.large_type else parameter.kind.c_type


def declare(function: Function, parameter: Parameter) -> str:
    kind, base = parameter.kind.name, c_type(function, parameter)
    constant = parameter.direction == "in" and not parameter.row and "*" not in base
    if parameter.length is not None and kind != "status":
        return f"{'const ' * constant}{base} {parameter.name}[]{parameter.row}"
    if kind in ALWAYS_POINTERS:
        return f"{'const ' * (constant and kind not in ('pointer', 'function'))}{base} *{parameter.name}"
    return f"{base} {'*' * (parameter.direction != 'in')}{parameter.name}"


def signature(function: Function, name: str) -> str:
    parameters = [declare(function, each) for each in function.parameters] + ["..."] * ("varargs" in function.options)
    return f"{function.options.get('returns', 'int')} {name}({', '.join(parameters) or 'void'})"


def linked_name(function: Function, name: str) -> str:
    """The standard ABI's symbol that takes the parameters as the table has them."""
    return name + "_c" * ("narrow" in function.options)


def prototypes(function: Function, standard_abi: bool) -> list[str]:
    names = [prefix + name for name in function.names for prefix in ("", "P")]
    labelled = standard_abi and "narrow" in function.options
    return [signature(function, name) + f' __asm__("{linked_name(function, name)}")' * labelled + ";" for name in names]


@dataclass
class Body:
    """The parts of an entry point, gathered parameter by parameter."""

    function: Function
    before: list[str] = field(default_factory=list)
    checks: list[tuple[str, str]] = field(default_factory=list)  # a condition, and the error if it holds
    late_checks: list[tuple[str, str]] = field(default_factory=list)  # these rely on the others
    after: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)

    def owner(self) -> Parameter | None:
        """The parameter whose error handler serves this call."""
        return next((each for each in self.function.parameters if each.kind.struct in ERROR_HANDLING
                     and each.direction != "out" and each.length is None), None)

    def require_pointer(self, parameter: Parameter, unless: str = "") -> None:
        if not parameter.optional:
            error = "MPI_ERR_REQUEST" if parameter.kind.struct == "request" and parameter.direction == "inout" else \
                "MPI_ERR_ARG"
            self.checks.append((f"!{parameter.name}{unless}", f'hf_null_argument({error}, "{parameter.name}")'))

    def add_handle(self, parameter: Parameter) -> None:
        name, kind = parameter.name, parameter.kind
        value = name if parameter.direction == "in" else f"({name} ? *{name} : NULL)"
        initial = "NULL" if parameter.direction == "out" else f"hf_object_from({value}, HF_KIND_{kind.struct.upper()})"
        if "lookup" in self.function.options and parameter is self.owner():
            initial = f"{self.function.options['lookup']}({value})"
        self.before.append(f"struct hf_{kind.struct} *{name}_ = {initial};")
        self.arguments[name] = f"{'&' * (parameter.direction != 'in')}{name}_"
        if parameter.direction != "in":
            self.require_pointer(Parameter(name, kind, parameter.direction))
            self.after.append(f"*{name} = hf_handle_of({name}_, {kind.null});")
        if parameter.direction == "out":
            return
        missing = f"!{name}_" + f" && {value} != {kind.null}" * parameter.optional
        check = (missing, f'hf_bad_handle({kind.error}, "{name}", {value} == {kind.null} ? "{kind.null}" : NULL)')
        self.checks.insert(0 if parameter is self.owner() and parameter.direction == "in" else len(self.checks), check)
        if kind.invalid:
            self.checks.append((f"{name}_ && " * parameter.optional + kind.invalid.format(name + "_"),
                                f'hf_fail({kind.error}, "{name} must be {kind.expected}")'))

    def add_array(self, parameter: Parameter) -> None:
        if parameter.length and parameter.kind.name != "status":
            self.require_pointer(parameter, f" && {parameter.length} > 0")
        if parameter.kind.large_type:
            self.arguments[parameter.name] = f"HF_INTEGERS({parameter.name})"

    def add_buffer(self, parameter: Parameter) -> None:
        at = self.function.parameters.index(parameter)
        following = self.function.parameters[at + 1:at + 3]
        if not parameter.optional and [each.kind.name for each in following] == ["count", "datatype"]:
            name, count, datatype = parameter.name, following[0].name, following[1].name
            self.late_checks.append((f"hf_buffer_is_bad({name}, {count}, {datatype}_)",
                                     f'hf_bad_buffer("{name}", {name})'))

    def allow_typeless(self, datatype: Parameter) -> None:
        """Programs written for other libraries pass no datatype with no data."""
        at = self.function.parameters.index(datatype)
        preceding = self.function.parameters[max(at - 2, 0):at]
        if datatype.kind.name == "datatype" and [each.kind.name for each in preceding] == ["buffer", "count"]:
            name = datatype.name
            self.before.append(f"if (HF_UNLIKELY(!{name}_) && {name} == MPI_DATATYPE_NULL && !{preceding[1].name}) "
                               f"{name}_ = HF_TYPE(MPI_BYTE);")

    def add_result(self, parameter: Parameter) -> None:
        name = parameter.name
        self.require_pointer(parameter)
        if parameter.kind.large_type:
            initial = f"{name} ? *{name} : 0" if parameter.direction == "inout" else "0"
            self.before.append(f"MPI_Count {name}_ = {initial};")
            self.arguments[name] = f"&{name}_"
            narrow = "hf_narrow" if c_type(self.function, parameter) == "int" else ""
            self.after.append(f"if (!error_) *{name} = {narrow}({name}_);")

    def add_value(self, parameter: Parameter) -> None:
        name, kind, owner = parameter.name, parameter.kind, self.owner()
        if kind.invalid and not parameter.optional:
            peers = f"{owner.name}_->peer_count" if owner else ""
            self.checks.append((kind.invalid.format(name, peers=peers),
                                f'hf_bad_value({kind.error}, "{name}", {name}, "{kind.expected}")'))

    def add(self, parameter: Parameter) -> None:
        kind = parameter.kind
        if parameter.length is not None:
            self.add_array(parameter)
        elif kind.struct:
            self.add_handle(parameter)
            self.allow_typeless(parameter)
        elif kind.name == "buffer":
            self.add_buffer(parameter)
        elif kind.name == "status" and parameter.direction == "out":
            pass  # MPI_STATUS_IGNORE is a null pointer
        elif parameter.direction != "in":
            self.add_result(parameter)
        elif kind.name in ("string", "status", "function"):
            self.require_pointer(parameter)
        else:
            self.add_value(parameter)

    def call(self) -> str:
        """The table's call, with each converted argument in its parameter's place."""
        words = r'"[^"]*"|(?:\.|->|struct )?\w+'
        return re.sub(words, lambda word: self.arguments.get(word[0], word[0]), self.function.call)


def bytes_of(function: Function) -> str:
    """For the profile: the size of the call's first buffer that has one count and one datatype."""
    for buffer, count, datatype in zip(function.parameters, function.parameters[1:], function.parameters[2:]):
        if buffer.kind.name == "buffer" and count.kind.name == "count" and datatype.kind.struct == "datatype" and \
                count.length is None:
            return f"{datatype.name}_ ? (uint64_t){count.name} * {datatype.name}_->size : 0"
    return "0"


def statements(function: Function) -> list[str]:
    if "returns" in function.options:
        return [f"return {function.call};"]
    body = Body(function)
    for parameter in function.parameters:
        body.add(parameter)
    checks = body.checks + body.late_checks
    if "anytime" not in function.options:
        checks.insert(0, ("!hf_state.active", "hf_inactive()"))
    name, owner = function.names[0], body.owner()
    enter, unlocked = f'hf_enter("{name}");', "unlocked" in function.options
    opening = "opening" in function.options
    lines = [*["hf_lock_acquire();"] * opening, *[enter] * (not unlocked), *body.before, "int error_;"]
    for at, (condition, error) in enumerate(checks):
        lines += [f"{'else ' * bool(at)}if (HF_UNLIKELY({condition}))", f"    error_ = {error};"]
    call = [f"error_ = {body.call()};"]
    if "unsaveable" in function.options:
        call = ["hf_state.unsaveable_calls++;", *call, "hf_state.unsaveable_calls--;"]
    if not unlocked and "anytime" not in function.options:
        call = ["uint64_t began_ = hf_profile_enter(), bytes_ = began_ ? (" + bytes_of(function) + ") : 0;", *call,
                f'if (HF_UNLIKELY(began_)) hf_profile_leave(began_, "{name}", __builtin_return_address(0), bytes_);']
    lines += ["else {" if checks else "{", *("    " + s for s in call + body.after), "}"]
    if "raises" in function.options:
        made = function.parameters[-1].kind
        lines += [f"if (error_) hf_error_blame_handler({function.options['raises']}_, "
                  f"HF_KIND_{made.struct.upper()}, {made.null});"]
    lines += ["hf_lock_release();"] * opening
    if "silent" in function.options:
        return lines + ["return hf_leave_silently(error_);"]
    handler = owner.name + "_" if owner else "NULL"
    if "files" in function.options or (owner and owner.kind.struct == "file"):
        handler = f"hf_file_or_default({'NULL' if 'files' in function.options else handler})"
    lines += ["if (HF_LIKELY(!error_)) return MPI_SUCCESS;", enter] * unlocked
    return lines + [f'return hf_leave(error_, {handler}, "{name}");']


def definition(function: Function) -> list[str]:
    function = replace(function, parameters=tuple(
        replace(each, kind=KINDS["length"]) if each.name == function.options.get("narrow") else each
        for each in function.parameters))
    real = "P" + function.names[0]
    unused = [f"(void){each.name};" for each in function.parameters]
    lines = [f"HF_EXPORT {signature(function, real)};", signature(function, real), "{"]
    lines += ["    " + line for line in [" ".join(unused)] + statements(function)] + ["}"]
    aliases = [prefix + name for name in function.names for prefix in ("", "P")]
    return lines + [f"HF_ALIAS({alias}, {real});" for alias in aliases if alias != real] + [""]
