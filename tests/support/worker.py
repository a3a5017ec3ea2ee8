"""Runs tests/faults/endings/worker.c, whose arguments are the steps that each rank takes."""

import re

from support import jobs

PROGRAM = jobs.program("faults/endings/worker")
RESTART = "--on-failure restart"
WRAPPERS = {"none": 'exec "$0" "$@"', "tee": '"$0" "$@" | tee /dev/null', "cleanup": '"$0" "$@"; true',
            "nested": """sh -c '"$0" "$@"; true' "$0" "$@" | cat"""}


def command(options, steps, wrapper=None):
    shell = ["bash", "-c", WRAPPERS.get(wrapper, wrapper)] if wrapper else []
    return [jobs.MPIEXEC, *options.split(), *shell, PROGRAM, *steps.split()]


def run(options, steps, wrapper=None, **more):
    return jobs.run(*command(options, steps, wrapper), **{"limit_s": 60, **more})


def start(options, steps, wrapper=None, **more):
    return jobs.Job(command(options, steps, wrapper), **more)


def said(job, word, count):
    """By rank: the ids of the process that last said the word, and of its parent."""
    job.wait_for_output(f"{word} ", count)
    found = re.findall(rf"{word} (\d+) pid (\d+) daemon (\d+)", job.stdout)
    return {int(rank): (int(pid), int(parent)) for rank, pid, parent in found}
