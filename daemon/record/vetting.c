#include "daemon/record/vetting.h"

#include "daemon/record/launch.h"
#include "daemon/record/roster.h"
#include "proto/base/procs.h"
#include "proto/layout/control_block.h"
#include "proto/wire/message.h"

bool hf_launch_is_whole(const Hf__Launch *launch, size_t app_count)
{
    size_t count = launch->n_ends;
    bool whole = count && launch->n_nodes == count && launch->n_apps == count && launch->n_name_offsets == count &&
                 launch->names.len && !launch->names.data[launch->names.len - 1];
    for (size_t i = 0; whole && i < count; i++) {
        uint32_t first = i ? launch->ends[i - 1] : 0;
        whole = launch->ends[i] > first && launch->ends[i] - first <= HF_MAILBOX_LIMIT && launch->nodes[i] &&
                launch->apps[i] < app_count && launch->name_offsets[i] < launch->names.len;
    }
    return whole && hf_launch_size(launch) <= HF_PROC_LIMIT;
}

static bool is_whole_job(const Hf__JobCreated *created)
{
    bool whole = created->spec && created->owner && created->secret.len == HF_SECRET_BYTES && created->launch;
    for (size_t i = 0; whole && i < created->spec->n_apps; i++)
        whole = created->spec->apps[i]->n_argv;
    if (whole && created->spec->resume_version) {
        Hf__Roster *roster = hf_roster_decode(created->spec);
        whole = roster && hf_roster_size(roster) == hf_launch_size(created->launch);
        hf_message_free(roster);
    }
    return whole && hf_launch_is_whole(created->launch, created->spec->n_apps);
}

bool hf_fact_is_whole(const Hf__JobFact *fact)
{
    if (fact->body_case == HF__JOB_FACT__BODY_CREATED)
        return is_whole_job(fact->created);
    if (fact->body_case != HF__JOB_FACT__BODY_DECISION)
        return hf_runs_valid(HF_RUNS_OF(fact), HF_PROC_LIMIT);
    const Hf__Decision *decision = fact->decision;
    return decision->launch ? hf_launch_is_whole(decision->launch, SIZE_MAX) : !decision->restart;
}
