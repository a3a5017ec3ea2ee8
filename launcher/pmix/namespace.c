#include "launcher/pmix/namespace.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base/map.h"

struct infos {
    pmix_info_t *all;
    size_t count;
};

struct node {
    const char *name;
    uint32_t number;
    uint16_t rank_count;
    struct hf_buffer ranks; /* the node's ranks, as a comma-separated string */
};

pmix_proc_t hf_namespace_proc(uint32_t rank)
{
    pmix_proc_t proc = {.rank = rank};
    memcpy(proc.nspace, hf_server.name, sizeof proc.nspace);
    return proc;
}

pmix_proc_t hf_namespace_server(void)
{
    return (pmix_proc_t){"holdfast-server", 0};
}

/* Appends a key and a copy of its value to `infos`. */
static void add(struct infos *infos, const char *key, const void *value, pmix_data_type_t type)
{
    pmix_info_t *info = HF_APPEND(infos->all, infos->count);
    *info = (pmix_info_t){0};
    PMIx_Info_load(info, key, value, type);
}

static void add_number(struct infos *infos, const char *key, uint32_t value)
{
    add(infos, key, &value, PMIX_UINT32);
}

/* Appends `inner` to `infos` as a nested array, and takes ownership of `inner`. */
static void add_array(struct infos *infos, const char *key, struct infos inner)
{
    pmix_info_t *info = HF_APPEND(infos->all, infos->count);
    pmix_data_array_t array = {PMIX_INFO, inner.count, inner.all};
    *info = (pmix_info_t){.value = {PMIX_DATA_ARRAY, {.darray = hf_duplicate(&array, sizeof array)}}};
    snprintf(info->key, sizeof info->key, "%s", key);
}

static void append_item(struct hf_buffer *list, const char *separator, const char *item)
{
    if (list->size)
        hf_buffer_append(list, separator, 1);
    hf_buffer_append(list, item, strlen(item) + 1);
    list->size--;
}

static void describe_rank(struct infos *job, uint32_t rank, struct node *node, uint32_t app_first)
{
    struct infos own = {0};
    char text[16];
    snprintf(text, sizeof text, "%u", rank);
    append_item(&node->ranks, ",", text);
    add(&own, PMIX_RANK, &rank, PMIX_PROC_RANK);
    add(&own, PMIX_GLOBAL_RANK, &rank, PMIX_PROC_RANK);
    add(&own, PMIX_APP_RANK, &(pmix_rank_t){rank - app_first}, PMIX_PROC_RANK);
    add_number(&own, PMIX_APPNUM, hf_server.ranks[rank].run->app);
    add(&own, PMIX_LOCAL_RANK, &node->rank_count, PMIX_UINT16);
    add(&own, PMIX_NODE_RANK, &node->rank_count, PMIX_UINT16);
    add_number(&own, PMIX_NODEID, node->number);
    add(&own, PMIX_HOSTNAME, node->name, PMIX_STRING);
    add_number(&own, PMIX_REINCARNATION, hf_server.layout->restarts);
    add_array(job, PMIX_PROC_DATA, own);
    node->rank_count++;
}

static void describe_app(struct infos *job, uint32_t first, uint32_t end)
{
    struct infos app = {0};
    add_number(&app, PMIX_APPNUM, hf_server.ranks[first].run->app);
    add_number(&app, PMIX_APP_SIZE, end - first);
    add(&app, PMIX_APPLDR, &first, PMIX_PROC_RANK);
    add_array(job, PMIX_APP_INFO_ARRAY, app);
}

static void describe_nodes(struct infos *job, const struct node *nodes, size_t count)
{
    struct hf_buffer names = {0}, ranks = {0};
    for (size_t i = 0; i < count; i++) {
        append_item(&names, ",", nodes[i].name);
        append_item(&ranks, ";", (char *)nodes[i].ranks.memory);
    }
    add(job, PMIX_NODE_MAP, names.memory, PMIX_STRING);
    add(job, PMIX_PROC_MAP, ranks.memory, PMIX_STRING);
    hf_buffer_clear(&names);
    hf_buffer_clear(&ranks);
}

/* Describes the job to PMIx. The info array `job` is never freed. */
static pmix_status_t register_job(void)
{
    static struct infos job;
    uint32_t size = hf_server.size, app_first = 0, local_count = 0;
    add(&job, PMIX_JOBID, hf_server.name, PMIX_STRING);
    add_number(&job, PMIX_JOB_SIZE, size);
    add_number(&job, PMIX_UNIV_SIZE, HF_MAX(hf_server.layout->universe_size, size));
    add_number(&job, PMIX_MAX_PROCS, HF_MAX(hf_server.layout->universe_size, size));
    add_number(&job, PMIX_JOB_NUM_APPS, hf_server.ranks[size - 1].run->app + 1);
    struct node *nodes = hf_allocate(hf_server.layout->n_runs * sizeof *nodes);
    struct hf_map by_id = {0};
    for (uint32_t rank = 0; rank < size; rank++) {
        const Hf__PmixRun *run = hf_server.ranks[rank].run;
        struct node *node = hf_map_get(&by_id, run->node);
        if (!node) {
            *(node = &nodes[by_id.count]) = (struct node){.name = run->name, .number = (uint32_t)by_id.count};
            hf_map_put(&by_id, run->node, node);
        }
        describe_rank(&job, rank, node, app_first);
        local_count += hf_server_is_local(rank);
        if (rank + 1 == size || hf_server.ranks[rank + 1].run->app != run->app) {
            describe_app(&job, app_first, rank + 1);
            app_first = rank + 1;
        }
    }
    describe_nodes(&job, nodes, by_id.count);
    for (size_t i = 0; i < by_id.count; i++)
        hf_buffer_clear(&nodes[i].ranks);
    hf_map_clear(&by_id);
    free(nodes);
    return PMIx_server_register_nspace(hf_server.name, (int)local_count, job.all, job.count, NULL, NULL);
}

static pmix_status_t start_library(pmix_server_module_t *module)
{
    static struct infos settings;
    /* Use PMIx's in-memory data store, since the default store leaves files behind. Disable hwloc's plug-ins, which are
     * slow and try to connect to X displays. */
    setenv("PMIX_MCA_gds", "hash", 1);
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    pmix_proc_t self = hf_namespace_server();
    add(&settings, PMIX_SERVER_NSPACE, self.nspace, PMIX_STRING);
    add(&settings, PMIX_SERVER_RANK, &self.rank, PMIX_PROC_RANK);
    add(&settings, PMIX_HOSTNAME, getenv("HOLDFAST_NODE"), PMIX_STRING);
    return PMIx_server_init(module, settings.all, settings.count);
}

static bool is_success(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

char *hf_namespace_start(pmix_server_module_t *module, Hf__PmixEnvironment *environment)
{
    pmix_status_t status = start_library(module);
    if (is_success(status))
        status = register_job();
    pmix_proc_t proc = hf_namespace_proc(0);
    for (uint32_t rank = 0; rank < hf_server.size && is_success(status); rank++) {
        if (hf_server_is_local(rank)) {
            proc.rank = rank;
            status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL);
        }
    }
    char **variables = NULL;
    if (!is_success(status) || !is_success(status = PMIx_server_setup_fork(&proc, &variables)))
        return hf_format("PMIx says %s", PMIx_Error_string(status));
    for (size_t i = 0; variables && variables[i]; i++)
        *HF_APPEND(environment->settings, environment->n_settings) = variables[i];
    free(variables);
    /* Under `--on-failure continue`, enable Open MPI's fault tolerance. Without it, Open MPI ignores PMIx's events
     * about lost ranks. */
    if (hf_server.layout->continues && !getenv("OMPI_MCA_mpi_ft_enable"))
        *HF_APPEND(environment->settings, environment->n_settings) = "OMPI_MCA_mpi_ft_enable=1";
    return NULL;
}
