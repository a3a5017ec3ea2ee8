#include "daemon/record/spec.h"

#include <string.h>

#include "proto/base/util.h"

uint64_t hf_spec_ranks(const Hf__JobSpec *spec)
{
    uint64_t ranks = 0;
    for (size_t i = 0; i < spec->n_apps; i++)
        ranks += spec->apps[i]->ranks;
    return ranks;
}

const char *hf_spec_name(const Hf__JobSpec *spec)
{
    return *spec->name ? spec->name : basename(spec->apps[0]->argv[0]);
}

const char *hf_spec_policy_name(const Hf__JobSpec *spec)
{
    static const char *const names[] = {"abort", "continue", "restart", "rollback"};
    return (unsigned)spec->policy < HF_COUNT_OF(names) ? names[spec->policy] : "unknown";
}
