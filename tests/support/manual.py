"""Takes the code blocks out of the manual's pages, so that tests run the very text that users read."""

import re
from typing import NamedTuple

from support import jobs


class Block(NamedTuple):
    language: str  # as named after the opening fence, or ""
    heading: str  # the nearest above it, without its "#"
    text: str


def blocks(page):
    """The fenced blocks of docs/PAGE, in order."""
    found, heading = [], ""
    text = (jobs.ROOT / "docs" / page).read_text()
    for match in re.finditer(r"^#+ ([^\n]*)$|^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        if match[1]:
            heading = match[1]
        else:
            found.append(Block(match[2], heading, match[3]))
    return found


def block(page, containing):
    """The text of the page's only block that has these words."""
    found = [each.text for each in blocks(page) if containing in each.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have '{containing}'"
    return found[0]


def untested(page, *containing):
    """The page's blocks that have none of these words. A test asserts that there are none, to notice a new block."""
    return [each.text for each in blocks(page) if not any(words in each.text for words in containing)]


def build(source, folder, name="manual"):
    """Compiles C as a user would, and returns the program. It may include files by their path in the repository."""
    path = folder / f"{name}.c"
    path.write_text(source)
    job = jobs.run(jobs.BUILD / "bin" / "mpicc", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{jobs.ROOT}", path, "-o",
                   folder / name)
    assert job.status == 0, job
    return folder / name
