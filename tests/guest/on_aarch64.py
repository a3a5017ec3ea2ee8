"""The C tests of a build for aarch64. `make check-aarch64` runs this, and GUEST_TESTS chooses among them."""

import os

from support import jobs
from support.guest_runs import check_in_guest, runs_of


def test_the_c_tests(tmp_path):
    chosen = os.environ.get("GUEST_TESTS", "mpi/*/*.c faults/**/*.c unit/*.c").split()
    units = [jobs.program(f"unit/{source.stem}") for pattern in chosen for source in (jobs.ROOT / "tests").glob(pattern)
             if source.parent.name == "unit"]
    check_in_guest(tmp_path, "", runs_of(*chosen), programs=units)
