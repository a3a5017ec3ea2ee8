/* What the library needs from another launcher, through PMIx or PMI: where the ranks are, and an allgather among the
 * nodes. The connection to the launcher is closed before the program communicates, so that a rank's later death does
 * not make the launcher end the job. */
#pragma once

#include "proto/base/util.h"
#include "proto/wire/bootstrap.h"

struct hf_launched_process {
    uint32_t rank, app_number;
    bool is_first; /* this process is the lowest rank on its node */
    bool has_other_nodes;
    uint64_t node_key; /* the same for the job's ranks on this node, and for no others */
};

struct hf_launcher {
    int (*open)(struct hf_launched_process *process);

    /* Lists this node's ranks. Only the node's lowest rank calls it. The caller frees `*node_layout`. */
    int (*describe_node)(Hf__NodeLayout **node_layout);

    /* These two make an allgather among the nodes. Each node's lowest rank calls `exchange`, to contribute `own` and
     * get every node's data in `*all`, which the caller frees. All other ranks must call `attend`, which only joins the
     * fence, since Slurm cannot fence a subset of ranks. */
    int (*attend)(void);
    int (*exchange)(ProtobufCBinaryData own, Hf__Exchange **all);

    /* Disconnects from the launcher. A non-NULL `failure` also makes the launcher abort the job, since the other ranks
     * would otherwise wait for this one. */
    void (*close)(const char *failure);
};

/* Each returns NULL unless this process was started by a PMIx launcher or a PMI launcher, respectively. */
const struct hf_launcher *hf_pmix_launcher(void);
const struct hf_launcher *hf_pmi_launcher(void);

/* Once the daemon named by `identity` has said that this process is a rank of a sequel, that daemon is its launcher.
 * Only each node's first rank takes part in its allgathers, so `has_other_nodes` stays false and `attend` is never
 * called. */
void hf_sequel_is_offered(const Hf__Sequel *offer, const char *identity);
const struct hf_launcher *hf_sequel_launcher(void);

static inline const struct hf_launcher *hf_launcher(void)
{
    return hf_sequel_launcher() ? hf_sequel_launcher() : hf_pmix_launcher() ? hf_pmix_launcher() : hf_pmi_launcher();
}
