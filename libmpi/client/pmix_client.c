/* The PMIx client, for processes started by srun --mpi=pmix or prterun. Only this file loads libpmix, with dlopen. */
#include <dlfcn.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/base/error.h"
#include "libmpi/client/launcher.h"
#include "proto/base/map.h"
#include "proto/wire/message.h"

#define EACH_CALL(DO) DO(Init) DO(Finalize) DO(Abort) DO(Get) DO(Put) DO(Commit) DO(Fence) DO(Error_string)

static struct {
#define DECLARE(name) __typeof__(PMIx_##name) *name;
    EACH_CALL(DECLARE)
} pmix;

static pmix_proc_t self;
static uint32_t job_size, *firsts;
static size_t first_count;
static bool is_open;

static uint64_t node_key(void)
{
    uint64_t hash = hf_hash_text(0, getenv("PMIX_NAMESPACE"));
    for (char **variable = environ; *variable; variable++)
        if (!strncmp(*variable, "PMIX_SERVER_URI", strlen("PMIX_SERVER_URI")))
            hash += hf_hash_text(0, *variable);
    return hash;
}

static int load(void)
{
    const char *path = getenv("HOLDFAST_PMIX_LIBRARY");
    void *library = dlopen(path && *path ? path : "libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    bool whole = library;
#define FIND(name) whole = whole && (pmix.name = dlsym(library, "PMIx_" #name));
    EACH_CALL(FIND)
    return whole ? MPI_SUCCESS
                 : hf_fail(MPI_ERR_OTHER,
                           "a PMIx launcher started this process, but %s; HOLDFAST_PMIX_LIBRARY can name the library",
                           dlerror());
}

static int check(pmix_status_t status, const char *what)
{
    return status ? hf_fail(MPI_ERR_OTHER, "cannot %s through PMIx: %s", what, pmix.Error_string(status)) : MPI_SUCCESS;
}

/* Reads `key` of `rank` with PMIx_Get, and checks its type. The caller frees any string or bytes in `*value`. */
static pmix_status_t get(pmix_rank_t rank, const char *key, pmix_data_type_t type, pmix_value_t *value)
{
    pmix_proc_t proc = self;
    pmix_value_t *found = NULL;
    proc.rank = rank;
    pmix_status_t status = pmix.Get(&proc, key, NULL, 0, &found);
    if (status || !found)
        return status ? status : PMIX_ERR_NOT_FOUND;
    *value = *found;
    free(found);
    return value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH;
}

static int open_client(struct hf_launched_process *process)
{
    HF_TRY(load());
    HF_TRY(check(pmix.Init(&self, NULL, 0), "reach the launcher that PMIX_NAMESPACE names"));
    is_open = true;
    pmix_value_t value;
    *process = (struct hf_launched_process){.rank = self.rank, .is_first = true, .node_key = node_key()};
    process->app_number = get(self.rank, PMIX_APPNUM, PMIX_UINT32, &value) ? 0 : value.data.uint32;
    HF_TRY(check(get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, PMIX_STRING, &value), "list the ranks of this node"));
    uint32_t neighbours = 0;
    for (char *rest = value.data.string, *peer; (peer = strsep(&rest, ",")); neighbours++)
        process->is_first &= strtoul(peer, NULL, 10) >= self.rank;
    free(value.data.string);
    HF_TRY(check(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, &value), "learn the job's size"));
    job_size = value.data.uint32;
    process->has_other_nodes = neighbours < job_size;
    return MPI_SUCCESS;
}

static int list_ranks(Hf__NodeLayout *node_layout)
{
    struct hf_map nodes = {0};
    pmix_status_t status = PMIX_SUCCESS;
    pmix_value_t name;
    for (uint32_t rank = 0; rank < node_layout->job_size && !(status = get(rank, PMIX_HOSTNAME, PMIX_STRING, &name));
         rank++) {
        uint64_t key = hf_hash_text(0, name.data.string);
        if (!hf_map_get(&nodes, key)) {
            *HF_APPEND(firsts, first_count) = rank;
            hf_map_put(&nodes, key, &nodes);
        }
        if (rank == self.rank)
            node_layout->node_name = hf_format("%s", name.data.string);
        if (rank >= self.rank && !strcmp(name.data.string, node_layout->node_name))
            *HF_APPEND(node_layout->ranks, node_layout->n_ranks) = rank;
        free(name.data.string);
    }
    hf_map_clear(&nodes);
    node_layout->node_count = (uint32_t)first_count;
    return check(status, "find the node of each rank");
}

static int describe_node(Hf__NodeLayout **node_layout)
{
    *node_layout = hf_duplicate(HF_MESSAGE(NodeLayout, node_layout, .job_size = job_size), sizeof **node_layout);
    return list_ranks(*node_layout);
}

static int attend(void)
{
    pmix_info_t settings[] = {{PMIX_COLLECT_DATA, 0, {PMIX_BOOL, {.flag = true}}},
                              {PMIX_TIMEOUT, 0, {PMIX_INT, {.integer = HF_LOCAL_RANKS_LIMIT_S}}}};
    return check(pmix.Fence(NULL, 0, settings, HF_COUNT_OF(settings)), "meet the other nodes");
}

static int exchange(ProtobufCBinaryData own, Hf__Exchange **all)
{
    static unsigned rounds;
    pmix_key_t key;
    snprintf(key, sizeof key, "holdfast.%u", rounds++);
    *all = hf_duplicate(HF_MESSAGE(Exchange, exchange, ), sizeof **all);
    pmix_value_t value = {PMIX_BYTE_OBJECT, {.bo = {(char *)own.data, own.len}}};
    HF_TRY(check(pmix.Put(PMIX_GLOBAL, key, &value), "publish this node's address"));
    HF_TRY(check(pmix.Commit(), "publish this node's address"));
    HF_TRY(attend());
    for (size_t i = 0; i < first_count; i++) {
        HF_TRY(check(get(firsts[i], key, PMIX_BYTE_OBJECT, &value), "learn another node's address"));
        *HF_APPEND((*all)->parts, (*all)->n_parts) =
            (ProtobufCBinaryData){value.data.bo.size, (uint8_t *)value.data.bo.bytes};
    }
    return MPI_SUCCESS;
}

static void close_client(const char *failure)
{
    if (is_open && failure)
        pmix.Abort(1, failure, NULL, 0);
    else if (is_open)
        pmix.Finalize(NULL, 0);
    is_open = false;
    free(firsts);
    firsts = NULL;
    first_count = 0;
}

const struct hf_launcher *hf_pmix_launcher(void)
{
    static const struct hf_launcher launcher = {open_client, describe_node, attend, exchange, close_client};
    return getenv("PMIX_NAMESPACE") && getenv("PMIX_RANK") ? &launcher : NULL;
}
