#include "libmpi/client/proc_map.h"

#include "libmpi/client/connected.h"
#include "libmpi/client/messages.h"
#include "libmpi/client/proc_ranges.h"

static Hf__Welcome *welcome;

void hf_proc_map_start(Hf__Welcome *message)
{
    welcome = message;
}

static uint32_t procs_known(void)
{
    const Hf__ProcRange *last = welcome->proc_range[welcome->n_proc_range - 1];
    return last->first_proc + last->count;
}

/* Asks the daemon where the processes run that are not yet in this process's map. The daemon can always answer at once,
 * because every daemon learns of a process before that process starts or any rank is given its id. */
static void catch_up(void)
{
    if (atomic_load(&hf_state.control_block->proc_count) - hf_state.proc_shift <= procs_known())
        return;
    hf_daemon_send(HF_RANK_REQUEST(GET_PROC_MAP, .get_proc_map = HF_MESSAGE(ProcId, proc_id, .proc = procs_known())));
    Hf__Notice *notice = hf_daemon_receive(NULL);
    Hf__ProcMap *proc_map = notice->proc_map;
    welcome->proc_range =
        hf_reallocate(welcome->proc_range, welcome->n_proc_range + proc_map->n_proc_range, sizeof(Hf__ProcRange *));
    for (size_t i = 0; i < proc_map->n_proc_range; i++)
        welcome->proc_range[welcome->n_proc_range++] = proc_map->proc_range[i];
    proc_map->n_proc_range = 0;
    hf_message_free(notice);
}

static const Hf__ProcRange *range_of(uint32_t proc)
{
    if (hf_is_foreign(proc))
        return hf_connected_proc_range_of(proc);
    if (proc >= procs_known())
        catch_up();
    size_t low = 0, high = welcome->n_proc_range;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Hf__ProcRange *run = welcome->proc_range[middle];
        if (proc < run->first_proc)
            high = middle;
        else if (proc - run->first_proc >= run->count)
            low = middle + 1;
        else
            return run;
    }
    return NULL;
}

bool hf_proc_exists(uint32_t proc)
{
    return range_of(proc);
}

uint64_t hf_node_of(uint32_t proc)
{
    const Hf__ProcRange *range = range_of(proc);
    return range ? range->node : 0;
}

int hf_mailbox_of(uint32_t proc)
{
    const Hf__ProcRange *range = hf_is_foreign(proc) ? NULL : range_of(proc);
    return range && range->node == hf_state.node ? (int)(range->first_mailbox + proc - range->first_proc) : -1;
}
