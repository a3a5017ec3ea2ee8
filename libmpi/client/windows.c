#include "libmpi/client/windows.h"

#include <errno.h>
#include <mpi.h>

#include "libmpi/client/messages.h"
#include "libmpi/client/proc_map.h"

/* Returns the key by which the daemon identifies the window's shared memory. A restored job can have several logical
 * nodes on one host, each with its own memory for the window, so the key then depends on the logical node too. */
static uint64_t key_of(uint64_t context)
{
    return hf_state.welcome->has_logical_nodes ? hf_hash_add(context, hf_state.node) | 1 : context;
}

int hf_daemon_open_window(uint64_t context, int flavor, struct hf_runs group, uint64_t bytes, int *fd)
{
    struct hf_runs neighbours = {0};
    HF_RUNS_EACH (run, hf_state.welcome->has_logical_nodes ? group : neighbours)
        for (uint32_t proc = run.first; proc < run.end; proc++)
            if (hf_mailbox_of(proc) >= 0)
                hf_runs_add(&neighbours, proc, 1);
    Hf__WindowOpen *request =
        HF_MESSAGE(WindowOpen, window_open, .context = context,
                   .flavor = (Hf__WindowFlavor)(flavor - MPI_WIN_FLAVOR_CREATE), HF_GROUP(group), .bytes = bytes,
                   .n_neighbours = neighbours.count, .neighbours = neighbours.values, .key = key_of(context));
    hf_daemon_send(HF_RANK_REQUEST(WINDOW_OPEN, .window_open = request));
    hf_runs_clear(&group);
    hf_runs_clear(&neighbours);
    struct hf_passed_fds passed = {0};
    Hf__Notice *notice = hf_daemon_receive(&passed);
    int problem = notice->body_case == HF__NOTICE__BODY_WINDOW_OPENED ? notice->window_opened->problem : EPROTO;
    hf_message_free(notice);
    *fd = hf_passed_fds_take(&passed);
    return problem ? problem : *fd < 0 ? EMFILE : 0;
}

void hf_daemon_close_window(uint64_t context)
{
    hf_daemon_send(HF_RANK_REQUEST(WINDOW_CLOSE, .window_close = key_of(context)));
}
