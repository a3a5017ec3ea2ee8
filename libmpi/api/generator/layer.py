"""What the other ABIs and Fortran share: each converts a call's arguments, makes it in C, and converts the results."""

import re
from dataclasses import dataclass, field

from kinds import KINDS
from table import Function, Parameter

HANDLE_TYPES = {kind.c_type: kind.struct for kind in KINDS.values() if kind.struct}
AT_ROOT = "(hf_is_root(root, comm) ? count : 0)"
# The arrays whose length the API table leaves to the implementation.
LENGTHS = {
    r"\w*eighbor_alltoallw\w*\.sendtypes": "hf_neighbor_count(comm, true)",
    r"\w*eighbor_alltoallw\w*\.recvtypes": "hf_neighbor_count(comm, false)",
    r"\w+\.sendtypes": "(sendbuf == MPI_IN_PLACE ? 0 : hf_peer_count(comm))",
    r"\w+\.recvtypes": "hf_peer_count(comm)",
    r"Comm_spawn_multiple\.\w+": AT_ROOT,
    r"Dist_graph_neighbors\.sources": "maxindegree",
    r"Dist_graph_neighbors\.destinations": "maxoutdegree",
    r"Type_get_contents\.array_of_datatypes": "max_datatypes",
    r"T_event_get_info\.array_of_datatypes": "(num_elements ? *num_elements : 0)",
}


def handle_kind(parameter: Parameter) -> str:
    """Such as "comm", or "" for what is not a handle."""
    return HANDLE_TYPES.get(parameter.kind.c_type, "")


def is_array(parameter: Parameter) -> bool:
    return parameter.length is not None


def takes_functions(function: Function) -> bool:
    return any(each.kind.name == "function" for each in function.parameters)


def adapter_name(layer: str, function: Function) -> str:
    return f"hf_{layer}_{function.name.lower()}{'_c' * function.large}"


@dataclass
class Wrapper:
    """The parts of a function that wraps another, gathered parameter by parameter."""

    function: Function
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    arguments: dict[str, str] = field(default_factory=dict)

    def in_order(self) -> list[Parameter]:
        """Buffers depend on scalars, and the lengths of arrays on both."""
        return sorted(self.function.parameters, key=lambda each: (is_array(each), each.kind.name == "buffer"))

    def convert(self, name: str, c_type: str, value: str, argument: str = "") -> None:
        self.before.append(f"{c_type} {name}_ = {value};")
        self.arguments[name] = argument or f"{name}_"

    def with_arguments(self, text: str) -> str:
        return re.sub(r"\w+", lambda word: self.arguments.get(word[0], word[0]), text)

    def length(self, parameter: Parameter) -> str:
        """Declares a variable for an array's length, and returns its name."""
        place = f"{self.function.name}.{parameter.name}"
        length = parameter.length or next((text for key, text in LENGTHS.items() if re.fullmatch(key, place)), None)
        if not length:
            raise SystemExit(f"{place} needs converting, so its length must be in the table or in layer.py")
        self.before.append(f"long {parameter.name}_count = {self.with_arguments(length)};")
        return f"{parameter.name}_count"

    def narrow_to_complete(self, search: str, to_one: str) -> None:
        """Makes MPI_Waitany and MPI_Testany convert only one request, if they can. Call it after all parameters."""
        if self.function.name in ("Waitany", "Testany"):
            self.before[:0] = [f"int first_ = {search};",
                               f"if (first_ >= 0) array_of_requests += first_, {to_one};"]
            self.after.append("if (first_ > 0 && index) *index += first_;")

    def call_of(self, callee: str) -> str:
        return f"{callee}({', '.join(self.arguments.get(each.name, each.name) for each in self.function.parameters)})"

    def around(self, call: str) -> list[str]:
        lines = [*self.before, call, *self.after]
        if any("&scratch_" in line for line in lines):
            lines = ["HF_SCRATCH(scratch_);", *lines, "hf_scratch_free(&scratch_);"]
        return lines


def c_function(signature: str, statements: list[str]) -> list[str]:
    return [signature, "{", *("    " + each for each in statements), "}"]
