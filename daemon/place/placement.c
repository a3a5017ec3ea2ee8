#include "daemon/place/placement.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/procs.h"
#include "proto/layout/control_block.h"
#include "proto/wire/message.h"

static int index_by_name(const struct hf_view *view, const char *name)
{
    for (int i = 0; i < view->count; i++)
        if (!strcmp(view->members[i]->name, name))
            return i;
    return HF_NOT_A_MEMBER;
}

static char *check(const Hf__JobSpec *spec, const struct hf_view *view)
{
    uint64_t ranks = 0, slots = 0;
    for (size_t i = 0; i < spec->n_apps; i++) {
        if (!spec->apps[i]->n_argv)
            return hf_format("program %zu has no name", i + 1);
        ranks += spec->apps[i]->ranks;
    }
    for (size_t i = 0; i < spec->n_hosts; i++) {
        if (index_by_name(view, spec->hosts[i]->name) == HF_NOT_A_MEMBER)
            return hf_format("the cluster has no node called %s", spec->hosts[i]->name);
        slots += spec->hosts[i]->slots;
    }
    if (spec->n_hosts && !slots)
        return hf_format("the hosts have no slots");
    return ranks && ranks <= HF_PROC_LIMIT ? NULL : hf_format("a job has from 1 to %d ranks", HF_PROC_LIMIT);
}

Hf__Launch *hf_place(const Hf__JobSpec *spec, const struct hf_view *view, char **problem)
{
    if ((*problem = check(spec, view)))
        return NULL;
    Hf__Launch *launch = HF_MESSAGE(Launch, launch, .n_apps = spec->n_apps, .apps = spec->apps);
    uint32_t *mailboxes = hf_allocate((size_t)view->count * sizeof *mailboxes), slots_used = 0;
    size_t host = 0;
    for (uint32_t app = 0; app < spec->n_apps; app++) {
        for (uint32_t left = spec->apps[app]->ranks, count; left && !*problem; left -= count) {
            while (spec->n_hosts && slots_used == spec->hosts[host]->slots) {
                host = (host + 1) % spec->n_hosts;
                slots_used = 0;
            }
            int node = spec->n_hosts ? index_by_name(view, spec->hosts[host]->name) : 0;
            count = spec->n_hosts ? HF_MIN(left, spec->hosts[host]->slots - slots_used) : left;
            slots_used += count;
            if ((mailboxes[node] += count) > HF_MAILBOX_LIMIT)
                *problem = hf_format("%s would have more than %d ranks", view->members[node]->name, HF_MAILBOX_LIMIT);
            Hf__Placement *placement =
                HF_MESSAGE(Placement, placement, .node = view->members[node], .app = app, .count = count);
            *HF_APPEND(launch->placements, launch->n_placements) = hf_duplicate(placement, sizeof *placement);
        }
    }
    Hf__Launch *result = *problem ? NULL : hf_message_copy(launch);
    for (size_t i = 0; i < launch->n_placements; i++)
        free(launch->placements[i]);
    free(launch->placements);
    free(mailboxes);
    return result;
}
