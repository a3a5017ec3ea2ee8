#include "libmpi/runtime/state.h"

#include "libmpi/runtime/error.h"

struct hf_state hf_state;

const Hf__Seating *hf_seating_of(uint32_t proc)
{
    size_t low = 0, high = hf_state.welcome->n_seating;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Hf__Seating *run = hf_state.welcome->seating[middle];
        if (proc < run->first_proc)
            high = middle;
        else if (proc - run->first_proc >= run->count)
            low = middle + 1;
        else
            return run;
    }
    return NULL;
}

int hf_world_rank(void)
{
    return hf_state.welcome ? (int)(hf_state.proc - hf_state.welcome->world_first) : -1;
}

int hf_inactive(void)
{
    return hf_fail(MPI_ERR_OTHER, hf_state.welcome ? "MPI has been finalized" : "MPI has not been initialized");
}
