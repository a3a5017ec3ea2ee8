#include "libmpi/client/connected.h"

#include <unistd.h>

#include "libmpi/base/error.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/messages.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/client/proc_ranges.h"
#include "proto/base/map.h"

/* This node's daemon may not have heard of another job yet, so a query about one is repeated for this long, at this
 * interval. */
enum { NEWS_WAIT_MS = 1000, NEWS_POLL_US = 2000 };

static struct hf_map met_by_number; /* the daemon's reply about each connected job */

static int (*start_listening)(void);

void hf_connected_listen_with(int (*listen)(void))
{
    start_listening = listen;
}

int hf_connected_prepare(void)
{
    return start_listening();
}

static const Hf__ProcRange *find_proc_range(const Hf__Met *met, uint32_t proc)
{
    for (size_t i = 0; met && met->proc_map && i < met->proc_map->n_proc_range; i++)
        if (proc - met->proc_map->proc_range[i]->first_proc < met->proc_map->proc_range[i]->count)
            return met->proc_map->proc_range[i];
    return NULL;
}

static const Hf__Met *known(uint32_t number)
{
    const Hf__Notice *notice = hf_map_get(&met_by_number, number);
    return notice ? notice->met : NULL;
}

/* Asks the daemon about another job, and caches the reply. Returns that job's number, or 0 if the job is not found. */
static uint32_t meet(Hf__Meet *request)
{
    for (uint64_t until_ms = hf_now_ms() + NEWS_WAIT_MS;; usleep(NEWS_POLL_US)) {
        hf_daemon_send(HF_RANK_REQUEST(MEET, .meet = request));
        Hf__Notice *notice = hf_daemon_receive(NULL);
        uint32_t number = notice->met->number;
        if (number) {
            /* The others of a group have gone ahead by now, and would wait for this process. */
            if (hf_connected_prepare())
                hf_daemon_abort(MPI_ERR_OTHER, hf_error_detail());
            hf_message_free(hf_map_get(&met_by_number, number));
            hf_map_put(&met_by_number, number, notice);
            return number;
        }
        if (notice->met->is_coming)
            until_ms = hf_now_ms() + NEWS_WAIT_MS;
        /* After a timeout, cache the "not found" reply. Otherwise each lookup of a process in a job that has ended
         * would wait out the timeout again. */
        bool last = hf_now_ms() > until_ms;
        if (last && request->number && !known(request->number))
            hf_map_put(&met_by_number, request->number, notice);
        else
            hf_message_free(notice);
        if (last)
            return 0;
    }
}

const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name)
{
    uint32_t number = hf_connected_number(name), proc = hf_connected_proc(name);
    const Hf__Met *met = known(number);
    if (!met || (met->number && !find_proc_range(met, proc)))
        meet(HF_MESSAGE(Meet, meet, .number = number));
    return find_proc_range(known(number), proc);
}

uint32_t hf_proc_import(uint32_t name)
{
    uint32_t proc = hf_connected_import(hf_state.job_number, name);
    if (hf_is_foreign(proc))
        hf_connected_proc_range_of(proc);
    return proc;
}

int hf_proc_find(uint64_t job, uint32_t proc, int error_class, uint32_t *id)
{
    *id = proc;
    if (job == hf_state.job)
        return proc < HF_PROC_LIMIT && hf_proc_exists(proc)
                   ? MPI_SUCCESS
                   : hf_fail(error_class, "the other process is not in the job");
    if (hf_state.is_renumbered)
        return hf_fail(error_class, "a job that has been restored from a snapshot cannot connect to another");
    if (!hf_state.job_number)
        return hf_fail(error_class, "too many jobs are running for this one to connect to another");
    uint32_t number = job ? meet(HF_MESSAGE(Meet, meet, .job = job)) : 0;
    if (!number)
        return hf_fail(error_class, "the other job is not running, or belongs to another user or cluster; private jobs "
                                    "connect if they were started on one machine");
    *id = hf_connected_export(number, proc);
    if (!hf_is_foreign(*id) || !hf_is_foreign(hf_proc_export(hf_state.proc)))
        return hf_fail(error_class, "only the first %d processes of a job can connect to another", HF_CONNECTED_PROCS);
    return hf_connected_proc_range_of(*id) ? MPI_SUCCESS : hf_fail(error_class, "the other process is not in its job");
}

const uint8_t *hf_secret_of(uint32_t proc)
{
    const Hf__Met *met = hf_is_foreign(proc) ? known(hf_connected_number(proc)) : NULL;
    return met && met->number ? met->secret.data : hf_state.welcome->secret;
}
