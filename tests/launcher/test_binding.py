"""Binding, on this machine and on one that hwloc makes up."""

import os
import re

import pytest

from support import hosts, jobs

SHOW = ["grep", "Cpus_allowed_list", "/proc/self/status"]
LARGE = {"HWLOC_SYNTHETIC": "package:2 numa:1 l3:2 core:2 pu:2"}


@pytest.fixture
def alone():
    """Jobs claim cores by network namespace, so in a new one all are free."""
    if reason := hosts.why_unavailable():
        pytest.skip(reason)
    return hosts.NEW_SWITCH


def test_ranks_are_bound_if_there_is_room():
    free = jobs.run(*SHOW).stdout
    processors = len(os.sched_getaffinity(0))
    assert jobs.mpiexec("-n", 1, "--bind-to", "none", *SHOW).stdout == free
    assert jobs.mpiexec("-n", processors + 1, *SHOW).stdout == free * (processors + 1)
    bound = jobs.mpiexec("-n", min(processors, 2), "--bind-to", "hwthread", *SHOW).stdout.splitlines()
    assert len(set(bound)) == min(processors, 2), bound


def test_ranks_stay_within_the_processors_that_mpiexec_was_given():
    last = max(os.sched_getaffinity(0))
    for words in "", "-n 3 --bind-to core", "-n 1 --bind-to package":
        job = jobs.run("taskset", "-c", last, jobs.MPIEXEC, *words.split(), *SHOW)
        assert job.status == 0 and set(job.stdout.splitlines()) == {f"Cpus_allowed_list:\t{last}"}, job


@pytest.mark.parametrize("words, expected", [
    ("-n 3", "0-1 2-3 4-5"),
    ("-n 3 --use-hwthread-cpus", "0 1 2"),
    ("-n 3 --map-by socket", "0-1 8-9 2-3"),
    ("-n 3 --map-by numa:PE=2", "0-3 8-11 4-7"),
    ("--map-by ppr:2:package", "0-1 2-3 8-9 10-11"),
    ("-n 3 --map-by l3cache --bind-to socket", "0-7 0-7 8-15"),
    ("-n 3 --map-by slot:PE=4 --bind-to core", "0-7 8-15 0-7"),
    ("-n 3 --map-by slot:PE=4", ""),
    ("-npersocket 1", "0-1 8-9"),
    ("-n 2 --bind-to core:2", "0-3 4-7"),
    ("-n 2 --bind-to core:overload-allowed --cpus-per-rank 3", "0-5 6-11"),
    ("-n 2 --map-by slot:PE=3:HWTCPUS", "0-2 3-5"),
    ("-n 3 --map-by hwthread", "0 1 2"),
])
def test_ranks_take_the_parts_that_were_asked_for(alone, words, expected):
    job = jobs.run(*alone, jobs.MPIEXEC, "--report-bindings", *words.split(), "true", env=LARGE)
    assert job.status == 0 and " ".join(re.findall(r"bound to processors? ([-\d]+)", job.stderr)) == expected, job
    assert expected or job.stderr.count("is not bound: there are too few cores") == 3, job


def test_a_second_job_takes_other_cores(alone):
    inner = [jobs.MPIEXEC, "-n", 1, "--report-bindings", "true"]
    job = jobs.run(*alone, jobs.MPIEXEC, "-n", 1, *inner, env=LARGE)
    assert job.status == 0 and "is bound to processors 2-3, core 1, package 0\n" in job.stderr, job


@pytest.mark.parametrize("threads, words, expected", [
    ("2", "-n 3", "0-3 4-7 8-11"),
    (" 2 ", "-n 1 --bind-to core", "0-3"),
    ("2,2", "-n 2", "0-7 8-15"),
    ("3", "-n 2 --use-hwthread-cpus --bind-to core", "0-2 3-5"),
    ("2", "-n 3 --map-by package", "0-3 8-11 4-7"),
    ("8", "--map-by ppr:2:package", "0-3 4-7 8-11 12-15"),
    ("8", "-n 2 --bind-to package", "0-7 8-15"),
    ("4", "-n 2 --map-by slot:PE=1", "0-1 2-3"),
    ("4", "-n 2 -x OMP_THREAD_LIMIT=2", "0-3 4-7"),
    ("1", "-n 2 -x MKL_NUM_THREADS=2", "0-3 4-7"),
    ("many", "-n 2", "0-1 2-3"),
    ("1", "-n 1 true : -n 2 -env OMP_NUM_THREADS 3 true : -n 1", "0-1 2-7 8-13 14-15"),
    ("1", "--bind-to core -n 2 true : -n 2 -env OMP_NUM_THREADS 4", "0-1 2-3 4-11 0-7"),
    ("3", "-n 3", ""),
])
def test_a_rank_gets_a_core_for_each_thread(alone, threads, words, expected):
    job = jobs.run(*alone, jobs.MPIEXEC, "--report-bindings", *words.split(), "true",
                   env={**LARGE, "OMP_NUM_THREADS": threads})
    assert job.status == 0 and " ".join(re.findall(r"bound to processors? ([-\d]+)", job.stderr)) == expected, job
    assert expected or job.stderr.count("is not bound: there are too few cores") == 3, job


def test_ranks_can_be_bound_to_a_shared_l2_cache(alone):
    job = jobs.run(*alone, jobs.MPIEXEC, "--report-bindings", "-n", 2, "--map-by", "l2cache", "--bind-to", "l2cache",
                   "true", env={"HWLOC_SYNTHETIC": "package:1 l2:3 core:3 pu:1"})
    assert re.findall(r"bound to processors? ([-\d]+)", job.stderr) == ["0-2", "3-5"], job


def as_xml(count):
    """One package of that many cores."""
    def part(kind, index, numbers, inner=""):
        bits = f"{sum(1 << number for number in numbers):0{(count + 31) // 32 * 8}x}"
        mask = ",".join(f"0x{bits[at:at + 8]}" for at in range(0, len(bits), 8))
        return (f'<object type="{kind}" os_index="{index}" cpuset="{mask}" complete_cpuset="{mask}" nodeset="0x1" '
                f'complete_nodeset="0x1">\n{inner}</object>\n')

    cores = "".join(part("Core", i, [i], part("PU", i, [i])) for i in range(count))
    machine = part("Machine", 0, range(count), part("NUMANode", 0, range(count)) + cores)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n{machine}</topology>\n'


@pytest.mark.parametrize("surplus", [0, 6])
@pytest.mark.parametrize("variable", ["HWLOC_XMLFILE", "HWLOC_SYNTHETIC"])
def test_a_described_machine_does_not_lead_outside_taskset(alone, tmp_path, variable, surplus):
    last, count = max(os.sched_getaffinity(0)), os.cpu_count() + surplus
    (tmp_path / "machine.xml").write_text(as_xml(count))
    env = {variable: str(tmp_path / "machine.xml") if variable == "HWLOC_XMLFILE" else f"core:{count} pu:1"}
    job = jobs.run(*alone, "taskset", "-c", last, jobs.MPIEXEC, "--bind-to", "core", *SHOW, env=env)
    assert job.stdout == f"Cpus_allowed_list:\t{last}\n" * (count if surplus else 1), job
