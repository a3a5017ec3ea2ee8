"""Settings in the environment, and the manual's lists. With REWRITE_MANUAL=1 the lists are brought up to date."""

import os
import re

import pytest

from support import jobs

DESCRIBE = jobs.program("mpi/tools/describe")
LAUNCHED = jobs.program("mpi/launched")


def offered(kind, env=None):
    job = jobs.run(DESCRIBE, env=env)
    assert job.status == 0, job
    return [line.split("\t")[1:] for line in job.stdout.splitlines() if line.startswith(kind + "\t")]


def size_text(size):
    unit = max(power for power in range(4) if size % 1024 ** power == 0) if size else 0
    return f"{size >> 10 * unit} {' KMG'[unit]}iB" if unit else str(size)


def setting_row(name, description, scope, value):
    meaning, values = re.fullmatch(r"(.*)\. Takes (?:a size from |a whole number from )?(.*)\.", description).groups()
    default = size_text(int(value)) if "Takes a size" in description else value
    return f"| `{name}` | {default} | {values} | {scope} | {meaning} |"


def variable_row(name, description, kind):
    return f"| `{name}` | {kind} | {description} |"


def event_row(name, description, *elements):
    return f"| `{name}` | {', '.join(f'`{each}`' for each in elements)} | {description} |"


@pytest.mark.parametrize("page, kind, row", [("settings.md", "setting", setting_row),
                                             ("tools.md", "variable", variable_row), ("tools.md", "event", event_row)])
def test_the_manual_lists_what_the_library_has(page, kind, row):
    path = jobs.ROOT / "docs" / page
    text = path.read_text()
    listed = re.search(rf"^\| {kind.capitalize()} \|.*\n\|-.*\n((?:\|.*\n)*)", text, re.MULTILINE)
    rows = "".join(row(*fields) + "\n" for fields in offered(kind, {name: "" for name, *_ in offered("setting")}))
    if os.environ.get("REWRITE_MANUAL"):
        path.write_text(text[:listed.start(1)] + rows + text[listed.end(1):])
    else:
        assert rows and listed[1] == rows


def test_values_are_read_as_people_type_them():
    typed = {
        "HOLDFAST_EAGER_LIMIT": (" 12k\r\n", "12288"),
        "HOLDFAST_EAGER_MEMORY": ("1 GiB", str(1 << 30)),
        "HOLDFAST_RING_MEMORY": ("3mb", str(3 << 20)),
        "HOLDFAST_IO_BUFFER": ("0100B", "100"),
        "HOLDFAST_SLEEP_AFTER_US": ("\t0 ", "0"),
        "HOLDFAST_YIELD_AFTER_US": (" ", "30"),
        "HOLDFAST_IO_SYNC_ON_CLOSE": ("Always ", "always"),
    }
    values = {name: value for name, *_, value in offered("setting", {name: each[0] for name, each in typed.items()})}
    assert {name: values[name] for name in typed} == {name: each[1] for name, each in typed.items()}


@pytest.mark.parametrize("name, value, expected", [
    *(("EAGER_LIMIT", each, "a size from 0 to 1 MiB") for each in ["-1", "2M", "1.5k", "k", "4 kg", "1ib", "9" * 30]),
    ("IO_BUFFER", "63", "a size from 64 to 1 GiB"),
    ("IO_BUFFER", "17179869185G", "a size from 64 to 1 GiB"),
    ("SLEEP_AFTER_US", "4k", "a whole number from 0 to 60000000"),
    ("IO_SYNC_ON_CLOSE", "1", "shared or always"),
])
def test_a_bad_value_is_named(name, value, expected):
    job = jobs.run(DESCRIBE, env={f"HOLDFAST_{name}": value})
    assert job.stdout == "cannot init\n", job
    assert job.stderr == f"holdfast: HOLDFAST_{name} is '{value}', but must be {expected}\n"


def test_a_bad_value_ends_the_job_with_one_line():
    env = {"HOLDFAST_EAGER_LIMIT": "\x1b[2J" + "x" * 999}
    job = jobs.mpiexec("-n", 3, "--on-failure", "restart", LAUNCHED, env=env)
    assert job.status and not job.stdout, job
    assert re.fullmatch(r".*MPI_Init failed.*HOLDFAST_EAGER_LIMIT is '\?\[2Jx{60}', but must be .*\n", job.stderr)


def test_a_misspelt_name_gets_one_warning():
    job = jobs.mpiexec("-n", 2, LAUNCHED,
                       env={"HOLDFAST_EAGRE_LIMIT": "x", "holdfast_io_buffer": "x", "HOLDFAST_REDUCE_LONG": "1"})
    assert job.status == 0 and sorted(job.stderr.splitlines()) == [
        "holdfast: HOLDFAST_EAGRE_LIMIT is not a setting, and is ignored; did you mean HOLDFAST_EAGER_LIMIT?",
        "holdfast: holdfast_io_buffer is not a setting, and is ignored; did you mean HOLDFAST_IO_BUFFER?"], job


@pytest.mark.parametrize("end", [0, 1], ids=["least", "most"])
def test_jobs_work_with_every_setting_at_an_end_of_its_range(end):
    env = {}
    for name, description, _, _ in offered("setting"):
        if bounds := re.search(r"Takes .* from (.*) to (.*)\.", description):
            env[name] = bounds[1 + end]
    if end:  # Ranks that never sleep would take the machine from the other tests.
        env.update(HOLDFAST_YIELD_AFTER_US="", HOLDFAST_SLEEP_AFTER_US="", HOLDFAST_CROWDED_YIELDS="")
    for program, *arguments in (["mpi/coll/semantics"], ["mpi/p2p/exchange"], ["mpi/io/random", 3000, 3]):
        job = jobs.mpiexec("-n", 3, "--virtual-nodes", 2, jobs.program(program), *arguments, env=env)
        assert job.status == 0 and "finished" in job.stdout, job
