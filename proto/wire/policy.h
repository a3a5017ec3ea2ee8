/* What follows from a job's failure policy and its options for snapshots. */
#pragma once

#include <stdbool.h>
#include <strings.h>

#include "types.pb-c.h"

/* Whether the loss of a rank or a node starts all of the job's ranks again. */
static inline bool hf_spec_restarts(const Hf__JobSpec *spec)
{
    return spec->policy == HF__POLICY__POLICY_RESTART || spec->policy == HF__POLICY__POLICY_ROLLBACK;
}

/* Whether the job's standard input is kept, for a restart or a resume. */
static inline bool hf_spec_keeps_input(const Hf__JobSpec *spec)
{
    return hf_spec_restarts(spec) || spec->logs_files;
}

static inline bool hf_spec_excludes(const Hf__JobSpec *spec, const char *node)
{
    for (size_t i = 0; i < spec->n_excluded; i++)
        if (!strcasecmp(spec->excluded[i], node))
            return true;
    return false;
}
