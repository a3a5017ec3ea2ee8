"""Includes and calls point downwards, as docs/architecture.md says."""

import graphlib
import re
import subprocess

import pytest

from support import jobs

# From the top down.
LIBRARY = """bindings api env snapshot tools io checkpoint process rma comm ft coll p2p core message transport datatype
             gpu client progress base""".split()


def includes(folder):
    """Pairs of a file under `folder` and a file of the project that it includes, both as lists of path parts."""
    pairs = [(path.relative_to(jobs.ROOT).parts, name.split("/"))
             for path in (jobs.ROOT / folder).rglob("*.[ch]")
             for name in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.MULTILINE)
             if (jobs.ROOT / name).exists() or ".." in name]
    assert pairs
    return pairs


def test_the_parts_of_the_product_share_only_proto():
    for part in ("daemon", "launcher", "libmpi", "proto"):
        assert not [pair for pair in includes(part) if pair[1][0] not in (part, "proto")]


def test_the_library_is_in_layers():
    assert not [(file, name) for file, name in includes("libmpi")
                if name[0] == "libmpi" and LIBRARY.index(name[1]) < LIBRARY.index(file[1])]


DAEMON = "main admin control admission database ranks checkpoint stdio job cluster net base".split()
PURE = "coordinator place record protocol".split()


def test_the_daemon_is_in_layers():
    layers = DAEMON + PURE
    assert not [(file, name) for file, name in includes("daemon")
                if name[0] == "daemon" and layers.index(name[1]) < layers.index(file[1])]


def test_the_pure_folders_of_the_daemon_have_no_variables_and_no_loop():
    objects = [jobs.BUILD / "obj" / path.relative_to(jobs.ROOT).with_suffix(".o")
               for folder in PURE for path in (jobs.ROOT / "daemon" / folder).glob("*.c")]
    listing = subprocess.run(["nm", "--format=sysv", *objects], check=True, text=True, capture_output=True).stdout
    rows = [[cell.strip() for cell in line.split("|")] for line in listing.splitlines() if "|" in line]
    assert rows and not [row[0] for row in rows if row[0].startswith(("uv_", "hf_now_"))
                         or (row[-1] in (".data", ".bss", ".data.rel", ".data.rel.local") and row[0][0] not in "_.")]


def test_the_bindings_see_one_header_of_the_library():
    assert {"/".join(name) for _, name in includes("libmpi/bindings")
            if name[0] == "libmpi" and name[1] != "bindings"} == {
        "libmpi/base/extensions.h", "libmpi/base/integer_handles.h"}
    assert {name[-1] for file, name in includes("libmpi/base")
            if file[-1] in ("extensions.h", "integer_handles.h")} == {"integer_handles.h"}


def test_only_the_client_sees_protobuf():
    """Neither in their own text nor through any chain of headers do the library's other files see it."""
    headers = {}
    for file, name in includes("libmpi") + includes("proto"):
        headers.setdefault("/".join(file), set()).add("/".join(name))
    pending = [str(path.relative_to(jobs.ROOT)) for path in (jobs.ROOT / "libmpi").rglob("*.[ch]")
               if path.parent.name != "client"]
    seen = set(pending)
    while pending:
        found = headers.get(pending.pop(), set()) - seen
        seen |= found
        pending += found
    protobuf = re.compile(r"pb-c\.h|protobuf[-_]c|ProtobufC|\b(Hf|HF|hf)__")
    assert "libmpi/client/daemon.h" in seen and protobuf.search((jobs.ROOT / "libmpi/client/messages.h").read_text())
    assert not [name for name in seen if protobuf.search((jobs.ROOT / name).read_text())]


def test_only_the_selector_knows_the_transports():
    """Neither the four nor the rest of the library include a header of one of them that is not their own."""
    transports = [("libmpi", "transport", name) for name in ("shm", "tcp", "ucx", "ofi")]
    pairs = [(file[:3], tuple(name[:3])) for file, name in includes("libmpi") if tuple(name[:3]) in transports]
    selector = ("libmpi", "transport", "selector")
    assert {pair for pair in pairs if pair[0] != pair[1]} == {(selector, transport) for transport in transports}


def symbols(sources, kind):
    """Pairs of a folder and a global name that one of its objects has, as nm's option `kind` selects."""
    folders = {str(jobs.BUILD / "obj" / path.relative_to(jobs.ROOT).with_suffix(".o")): path.parent for path in sources}
    built = [path for path in folders if (jobs.ROOT / path).exists()]
    listing = subprocess.run(["nm", "--print-file-name", "--extern-only", kind, *built], check=True, text=True,
                             capture_output=True).stdout
    return {(folders[line.split(":")[0]], line.split()[-1]) for line in listing.splitlines()}


@pytest.mark.parametrize("part", ["daemon", "libmpi", "launcher", "proto"])
def test_no_folders_call_each_other_in_a_circle(part):
    sources = [*(jobs.ROOT / part).rglob("*.c")]
    homes, calls = {}, {}
    for folder, name in symbols(sources, "--defined-only"):
        homes.setdefault(name, set()).add(folder)
    # Separate programs and libraries may each have a function of one name.
    for folder, name in symbols(sources, "--undefined-only"):
        if folder not in homes.get(name, [folder]):
            calls.setdefault(folder, set()).update(homes[name])
    assert homes and (calls or part == "launcher")
    graphlib.TopologicalSorter(calls).prepare()
