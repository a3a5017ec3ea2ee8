"""The kinds of parameter in the API table: each one's C type, and how an entry point checks it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    name: str
    c_type: str
    large_type: str = ""  # in the _c variant, if that differs
    invalid: str = ""  # a C condition; {0} is the value and {peers} the number of ranks that it may name
    error: str = "MPI_ERR_ARG"
    expected: str = ""  # finishes the message "NAME is VALUE, but must be"
    struct: str = ""  # for a handle: the object behind it
    null: str = ""


def handle(name: str, struct: str = "", error: str = "", invalid: str = "", expected: str = "") -> Kind:
    struct = struct or name
    return Kind(name, f"MPI_{struct.capitalize()}", "", invalid, f"MPI_ERR_{error or struct.upper()}", expected,
                struct, f"MPI_{struct.upper()}_NULL")


NOT_A_RANK = "(unsigned){0} >= (unsigned){peers}"

KINDS = {kind.name: kind for kind in [
    Kind("int", "int"),
    Kind("logical", "int"),
    Kind("index", "int"),  # counts from 1 in Fortran
    Kind("aint", "MPI_Aint"),
    Kind("offset", "MPI_Offset"),
    Kind("bigcount", "MPI_Count"),
    Kind("length", "int", "", "{0} < 0", "MPI_ERR_COUNT", "at least 0"),
    Kind("natural", "int", "", "{0} < 0", "MPI_ERR_ARG", "at least 0"),
    Kind("size", "MPI_Aint", "", "{0} < 0", "MPI_ERR_SIZE", "at least 0"),
    Kind("count", "int", "MPI_Count", "{0} < 0", "MPI_ERR_COUNT", "at least 0"),
    Kind("int_or_count", "int", "MPI_Count"),
    Kind("int_or_aint", "int", "MPI_Aint"),
    Kind("aint_or_count", "MPI_Aint", "MPI_Count"),
    Kind("tag", "int", "", "{0} < 0", "MPI_ERR_TAG", "at least 0"),
    Kind("anytag", "int", "", "{0} < 0 && {0} != MPI_ANY_TAG", "MPI_ERR_TAG", "at least 0, or MPI_ANY_TAG"),
    Kind("rank", "int", "", NOT_A_RANK, "MPI_ERR_RANK", "a rank of the group"),
    Kind("dest", "int", "", NOT_A_RANK + " && {0} != MPI_PROC_NULL", "MPI_ERR_RANK",
         "a rank of the group, or MPI_PROC_NULL"),
    Kind("source", "int", "", NOT_A_RANK + " && {0} != MPI_PROC_NULL && {0} != MPI_ANY_SOURCE", "MPI_ERR_RANK",
         "a rank of the group, MPI_ANY_SOURCE or MPI_PROC_NULL"),
    Kind("root", "int", "", NOT_A_RANK + " && !(comm_->inter && ({0} == MPI_ROOT || {0} == MPI_PROC_NULL))",
         "MPI_ERR_ROOT", "a rank of the group"),
    Kind("buffer", "void"),
    Kind("pointer", "void"),  # not const, even as an input
    Kind("address", "void *const"),  # in Fortran, an integer from MPI_GET_ADDRESS
    Kind("string", "char"),
    Kind("weights", "int"),  # an array, or a constant such as MPI_UNWEIGHTED
    Kind("argv", "char **"),
    Kind("strings", "char *"),
    Kind("status", "MPI_Status"),
    handle("comm"),
    handle("intracomm", "comm", "", "{0}->inter", "an intracommunicator"),
    handle("intercomm", "comm", "", "!{0}->inter", "an intercommunicator"),
    handle("datatype", "datatype", "TYPE", "!{0}->committed", "committed"),
    handle("anytype", "datatype", "TYPE"),
    handle("errhandler"),
    handle("file"),
    handle("group"),
    handle("info"),
    handle("message", "message", "REQUEST"),
    handle("op"),
    handle("request"),
    handle("session"),
    handle("win"),
]}


def kind_named(name: str) -> Kind:
    """A C type's own name stands for a value that is passed on as it is."""
    if name.startswith(("MPI_", "MPIX_")):
        return Kind("function", name) if "_function" in name else Kind("raw", name)
    if name not in KINDS:
        raise ValueError(f"no kind of parameter is called {name}")
    return KINDS[name]
