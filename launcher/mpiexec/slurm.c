#include "launcher/mpiexec/slurm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/cli/usage.h"
#include "proto/layout/control_block.h"

/* Sets each host's slots from the Slurm environment variable `variable`. A value of "4(x2),1" means 4, 4 and 1. */
static void set_slots(struct hf_host_list *list, const char *variable)
{
    const char *counts = getenv(variable), *at = counts;
    size_t host = 0;
    while (at && *at) {
        unsigned slots, repeats = 1;
        int length = 0;
        if (sscanf(at, "%9u%n(x%9u)%n", &slots, &length, &repeats, &length) < 1 || !slots ||
            (at[length] && at[length] != ','))
            hf_usage_error("cannot read %s, which is '%s'", variable, counts);
        for (; repeats && host < list->count; repeats--)
            list->hosts[host++]->slots = HF_MIN(slots, HF_MAILBOX_LIMIT);
        at += length + (at[length] == ',');
    }
}

struct hf_host_list hf_slurm_allocation(void)
{
    struct hf_host_list list = {.spelled_exactly = true};
    const char *nodes = getenv("SLURM_JOB_NODELIST");
    if (!nodes || !*nodes || !(getenv("SLURM_JOB_ID") || getenv("SLURM_JOBID")))
        return list;
    hf_host_list_add(&list, nodes);
    /* An interactive shell may itself be a job step with one task. SLURM_TASKS_PER_NODE then describes only that step,
     * so the CPU counts are used instead. */
    const char *step_tasks = getenv("SLURM_STEP_NUM_TASKS");
    bool in_shell_step = step_tasks && strtoul(step_tasks, NULL, 10) == 1;
    set_slots(&list, "SLURM_JOB_CPUS_PER_NODE");
    if (!in_shell_step)
        set_slots(&list, "SLURM_TASKS_PER_NODE");
    return list;
}

const char *hf_slurm_own_name(void)
{
    return getenv("SLURMD_NODENAME");
}

void hf_slurm_mark_local_variables(Hf__App *app)
{
    static char *const names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
                                  "GPU_DEVICE_ORDINAL", "SLURMD_NODENAME"};
    for (size_t i = 0; getenv("SLURM_JOB_ID") && i < HF_COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        /* Mark the variable only if it was inherited, in which case the app's entry is the very string in mpiexec's
         * environment. A value that the user set with an option is a separate string, even if it is equal. */
        for (size_t k = 0; value && k < app->n_environment; k++)
            if (app->environment[k] == value - strlen(names[i]) - 1)
                *HF_APPEND(app->local_variables, app->n_local_variables) = names[i];
    }
}
