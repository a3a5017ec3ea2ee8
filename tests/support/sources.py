"""Finds the lines of the tests' C programs that a comment marks."""

from support import jobs


def place(program, mark):
    """Such as "crasher.c:12"."""
    path = jobs.ROOT / "tests" / f"{program}.c"
    lines = [number for number, line in enumerate(path.read_text().splitlines(), 1) if f"/* {mark} */" in line]
    assert len(lines) == 1
    return f"{path.name}:{lines[0]}"
