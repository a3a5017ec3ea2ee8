#include "libmpi/runtime/state.h"

#include "libmpi/runtime/daemon.h"
#include "libmpi/runtime/error.h"
#include "libmpi/runtime/kin.h"

struct hf_state hf_state;

static uint32_t procs_seated(void)
{
    const Hf__Seating *last = hf_state.welcome->seating[hf_state.welcome->n_seating - 1];
    return last->first_proc + last->count;
}

/* No process starts, or is named to another, before every daemon knows of it. So the answer never has to wait. */
void hf_seating_catch_up(void)
{
    if (atomic_load(&hf_state.board->proc_count) <= procs_seated())
        return;
    hf_daemon_send(HF_RANK_REQUEST(GET_SEATING, .get_seating = HF_MESSAGE(ProcId, proc_id, .proc = procs_seated())));
    Hf__Notice *notice = hf_daemon_receive(NULL);
    Hf__Welcome *welcome = hf_state.welcome;
    Hf__Seated *seated = notice->seated;
    welcome->seating = hf_reallocate(welcome->seating, welcome->n_seating + seated->n_seating, sizeof(Hf__Seating *));
    for (size_t i = 0; i < seated->n_seating; i++)
        welcome->seating[welcome->n_seating++] = seated->seating[i];
    seated->n_seating = 0;
    hf_message_free(notice);
}

const Hf__Seating *hf_seating_of(uint32_t proc)
{
    static const Hf__Seating forgotten = HF__SEATING__INIT;
    if (hf_is_foreign(proc))
        return hf_kin_seating_of(proc) ? hf_kin_seating_of(proc) : &forgotten;
    if (proc >= procs_seated())
        hf_seating_catch_up();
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
