"""The code and messages on the manual's pages about MPI's own calls. `make check-python` runs python.md's."""

import pytest

from support import jobs, manual

TIMED = """
#include "tests/support/check.h"

static void solve(void)
{
    MPI_Comm shrunk;
    CHECK(!MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk) && !MPI_Comm_free(&shrunk));
}

int main(void)
{
    int provided, index, count;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    double seconds = -1;
    CHECK_OK(MPI_Init(NULL, NULL));
    BLOCK
    CHECK(count == 1 && seconds > 0);
    CHECK(!MPI_T_pvar_session_free(&session) && !MPI_T_finalize());
    return finish();
}
"""

BAD_COLOR = """
#include "tests/support/check.h"

int main(void)
{
    MPI_Comm part;
    MPI_Init(NULL, NULL);
    MPI_Comm_split(MPI_COMM_WORLD, -5 * rank_in(MPI_COMM_WORLD), 0, &part);
    return finish();
}
"""


def test_the_tools_page_times_a_recovery(tmp_path):
    program = manual.build(TIMED.replace("BLOCK", manual.block("tools.md", "recovery_time")), tmp_path)
    job = jobs.mpiexec("-n", 2, program)
    assert job.status == 0 and job.stdout == "finished\n" * 2, job


def test_the_fatal_handler_says_what_the_communicators_page_shows(tmp_path):
    job = jobs.mpiexec("-n", 2, manual.build(BAD_COLOR, tmp_path))
    assert job.status != 0 and manual.block("communicators.md", "MPI_Comm_split failed").strip() in job.stderr, job


@pytest.mark.parametrize("page", ["tools", "communicators", "collectives", "datatypes", "point-to-point"])
def test_no_block_goes_untested(page):
    assert not manual.untested(f"{page}.md", "recovery_time", "MPI_Comm_split failed")
