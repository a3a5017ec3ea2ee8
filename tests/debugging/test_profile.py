"""mpiexec --profile and --profile-file."""

import re
import shutil
from html.parser import HTMLParser

import pytest

from support import jobs, sources

STRAGGLER = jobs.program("debugging/straggler")
HOT = f"main at {sources.place('debugging/straggler', 'hot')}"


def rows_under(title, job):
    assert job.status == 0, job
    table = re.search(f"{title}:\n.*\n((.+\n)+)", job.stderr)[1]
    return [re.split(r"  +", line.strip()) for line in table.splitlines()]


@pytest.mark.parametrize("late, spread", [(5, []), (0, ["--virtual-nodes", 3])])
def test_it_finds_the_straggler_and_the_hot_call_site(late, spread):
    job = jobs.mpiexec("-n", 7, *spread, "--profile", STRAGGLER, late)
    assert job.stdout == "finished\n" * 7 and job.stderr.startswith("mpiexec: profile of 7 ranks over "), job
    assert rows_under("others wait", job)[0][0] == str(late), job
    hottest = rows_under("by call site", job)[0]
    assert (hottest[0], hottest[5], hottest[-1]) == ("MPI_Allreduce", "140", HOT), job
    assert {row[0]: row[5:] for row in rows_under("by call", job)}["MPI_Sendrecv"] == ["140", "13 MiB"], job
    assert rows_under("inside collectives", job)[-1] == ["1.0 MiB", "140", "13 MiB"], job


@pytest.mark.parametrize("program", [
    "as-openmpi/bindings/include_file", "as-mpich/bindings/include_file", "bindings/f08"])
def test_call_sites_are_the_programs_under_every_binding(program):
    job = jobs.mpiexec("-n", 3 if "f08" not in program else 2, "--profile", jobs.program(program))
    assert not [row for row in rows_under("by call site", job) if "libmpi" in row[-1] or "mpi_" in row[-1].lower()], job


@pytest.mark.skipif(jobs.is_sanitized(), reason="AddressSanitizer maps too much to be saved")
def test_it_counts_each_call_once_through_a_rollback():
    job = jobs.mpiexec("-n", 3, "--profile", "--on-failure", "rollback", "--snapshot-every", 0.05, "--inject",
                       "rank=1@0.3", STRAGGLER, 2)
    assert rows_under("by call site", job)[0][5] == "60", job
    assert re.search(r"snapshots? cost .* 1 failure cost", job.stderr), job


def test_the_page_stands_alone_and_keeps_text_as_text(tmp_path):
    program = shutil.copy(STRAGGLER, tmp_path / "<script>&")
    job = jobs.mpiexec("-n", 3, "--profile-file", "page.html", program, 1, cwd=tmp_path)
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda *tag: tags.append(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert job.status == 0 and f"{program} 1" in texts and HOT in [text.strip() for text in texts], job
    assert not [tag for tag in tags if tag[0] == "script" or {"src", "href"} & dict(tag[1]).keys()]
    assert [tag[0] for tag in tags].count("svg") == 2 and "2 to 0: 1.9 MiB" in texts


def test_what_cannot_be_profiled_is_said(tmp_path):
    for options, words in (["--detach"], "with --detach"), (["--profile-file", "no/page"], "cannot write"):
        job = jobs.mpiexec("-n", 1, "--profile", *options, "true", cwd=tmp_path)
        assert job.status == 2 and words in job.stderr, job
    job = jobs.mpiexec("-n", 1, "--profile-file", "page", "true", cwd=tmp_path)
    assert job.status == 0 and "no rank reached MPI_Finalize" in job.stderr and not list(tmp_path.iterdir()), job
