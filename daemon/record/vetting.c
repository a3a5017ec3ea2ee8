#include "daemon/record/vetting.h"

#include "proto/base/procs.h"
#include "proto/layout/control_block.h"

static bool is_whole_launch(const Hf__Launch *launch)
{
    uint64_t size = 0;
    bool whole = true;
    for (size_t i = 0; i < launch->n_apps; i++)
        whole &= launch->apps[i]->n_argv > 0;
    for (size_t i = 0; i < launch->n_placements; i++) {
        const Hf__Placement *placement = launch->placements[i];
        whole &= placement->node && placement->count <= HF_MAILBOX_LIMIT && placement->app < launch->n_apps;
        size += placement->count;
    }
    return whole && size && size <= HF_PROC_LIMIT;
}

bool hf_fact_is_whole(const Hf__JobFact *fact)
{
    if (fact->body_case != HF__JOB_FACT__BODY_CREATED)
        return true;
    const Hf__JobCreated *created = fact->created;
    return created->spec && created->owner && created->secret.len == HF_SECRET_BYTES && created->launch &&
           is_whole_launch(created->launch);
}
