"""What `make demo` shows."""

from support import jobs


def test_the_demo():
    job = jobs.run(jobs.ROOT / "examples" / "demo.sh", jobs.BUILD)
    assert job.status == 0 and "node node2 was lost with ranks 4-5" in job.stdout, job
    assert job.stdout.endswith("the same answer to the last bit.\n"), job
