import math

import pytest

from support import jobs

SIM = jobs.program("sim/sim")


@pytest.mark.parametrize("first", [1, 1001, 2001])
def test_seeds(first):
    job = jobs.run(SIM, "seeds", first, 1000)
    assert job.stdout == "1000 seeds passed\n", job


def test_a_seed_replays_the_same_run():
    first, second = (jobs.run(SIM, "replay", 20042).stdout for _ in range(2))
    assert "has view 2" in first and first == second


def test_traffic_is_constant_and_hops_are_logarithmic():
    packets = set()
    for nodes in 100, 1000:
        job = jobs.run(SIM, "scale", nodes)
        assert job.status == 0, job
        figures = {name: int(value) for name, value in (word.split("=") for word in job.stdout.split())}
        depth = math.ceil(math.log(nodes, 8))
        assert figures["agreement_hops"] <= 2 * depth and figures["view_hops"] <= 3 * depth + 1, job
        packets.add(figures["packets"])
    assert len(packets) == 1


def test_the_busiest_daemons_traffic_grows_at_most_with_the_logarithm_of_a_job():
    small, large = ({name: int(value) for name, value in (word.split("=") for word in job.stdout.split())}
                    for job in (jobs.run(SIM, "job", 100), jobs.run(SIM, "job", 1000)))
    for figure in "messages", "bytes":
        assert large[figure] <= small[figure] * math.log(1000) / math.log(100), (small, large)
