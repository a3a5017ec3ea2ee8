#include "libmpi/base/state.h"

#include "libmpi/base/error.h"

struct hf_state hf_state;

int hf_world_rank(void)
{
    return hf_state.welcome ? (int)(hf_state.proc - hf_state.welcome->world_first) : -1;
}

int hf_inactive(void)
{
    return hf_fail(MPI_ERR_OTHER, hf_state.welcome ? "MPI has been finalized" : "MPI has not been initialized");
}
