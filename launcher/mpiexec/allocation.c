#include "launcher/mpiexec/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "proto/cli/text_file.h"
#include "proto/cli/usage.h"

#define BLANKS " \t"

static const char *value_in_job(const char *job_variable, const char *name)
{
    const char *value = getenv(job_variable) ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

/* A host with no count has one slot. */
static void add_host(struct hf_host_list *list, const char *name, const char *slots)
{
    char *entry = hf_format("%s slots=%s", name, slots ? slots : "1");
    hf_host_list_add(list, entry);
    hf_host_list_merge_last(list);
    free(entry);
}

/* PBS has a line for each slot. Grid Engine's lines are "HOST SLOTS QUEUE PROCESSORS". */
static void add_line(void *list, char *line)
{
    const char *name = strtok_r(line, BLANKS, &line);
    if (name)
        add_host(list, name, strtok_r(NULL, BLANKS, &line));
}

struct hf_host_list hf_batch_allocation(void)
{
    struct hf_host_list list = {.spelled_exactly = true};
    const char *pbs = value_in_job("PBS_JOBID", "PBS_NODEFILE"), *grid_engine = value_in_job("JOB_ID", "PE_HOSTFILE");
    const char *lsf = value_in_job("LSB_JOBID", "LSB_MCPU_HOSTS"),
               *lsf_file = value_in_job("LSB_JOBID", "LSB_DJOB_HOSTFILE");
    const char *file = pbs ? pbs : grid_engine ? grid_engine : lsf ? NULL : lsf_file;
    if (file)
        hf_text_file_read(file, HF_LAUNCH_FILE, add_line, &list);
    if (file && !list.count)
        hf_usage_error("the allocation's list of hosts, %s, is empty", file);
    /* LSF's variable holds "HOST SLOTS HOST SLOTS". */
    char *pairs = hf_format("%s", lsf && !file ? lsf : ""), *rest = pairs;
    for (const char *name; (name = strtok_r(rest, BLANKS, &rest));)
        add_host(&list, name, strtok_r(NULL, BLANKS, &rest));
    free(pairs);
    return list;
}
