"""The example solver that shrinks."""

import pytest

from support import jobs

HEAT = jobs.BUILD / "examples" / "heat"
ROWS, STEPS = 24, 450


def mean_temperature():
    plate = [[100.0] * ROWS] + [[0.0] * ROWS for _ in range(ROWS + 1)]
    for _ in range(STEPS):
        plate[1:-1] = [[0.0, *((up[j] + down[j] + here[j - 1] + here[j + 1]) / 4 for j in range(1, ROWS - 1)), 0.0]
                       for up, here, down in zip(plate, plate[1:], plate[2:])]
    return sum(cell for row in plate[1:-1] for cell in row) / ROWS / ROWS


@pytest.mark.parametrize("victims, survivors", [
    ([], 6),
    (["rank=0@0"], 5),
    (["rank=0@0.1", "rank=4@0.3"], 4),
    (["rank=1@0.3", "rank=4@0.3"], 4),  # a band and its copy
])
def test_the_answer_is_right(victims, survivors):
    cues = [f"--inject={victim}" for victim in victims]
    job = jobs.mpiexec("-n", 6, "--on-failure", "continue", *cues, HEAT, ROWS, STEPS, 1 if victims else 0)
    assert job.status == 0 and f"mean temperature {mean_temperature():.12f}," in job.stdout, job
    assert not victims or f"the other {survivors} go back" in job.stdout, job


@pytest.mark.parametrize("arguments", [["1"], ["many"], ["8", "0"], ["8", "8", "-1"]])
def test_wrong_arguments_get_the_usage(arguments):
    job = jobs.mpiexec("-n", 2, HEAT, *arguments)
    assert job.status == 2 and job.stderr.count("usage: heat") == 1, job
