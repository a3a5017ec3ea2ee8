/* What the library needs from another launcher, through PMIx or PMI: where the ranks are, and an allgather among the
 * nodes. The client is closed before the program communicates, so that a later death does not make the launcher end the
 * job. */
#pragma once

#include "proto/base/util.h"
#include "proto/wire/bootstrap.h"

struct hf_launched_process {
    uint32_t rank, app_number;
    bool is_first; /* it is the lowest rank on its node */
    bool has_other_nodes;
    uint64_t node_key; /* the same for the job's ranks on this node, and for no others */
};

struct hf_launcher {
    int (*open)(struct hf_launched_process *process);

    /* Lists this node's ranks. Only the node's first rank calls it, and frees the message. */
    int (*describe_node)(Hf__NodeLayout **node_layout);

    /* Collective over all ranks, since Slurm cannot fence a subset. The first rank of each node calls `exchange` to
     * contribute its data and get every node's, in a message that it frees. The other ranks call `attend`. */
    int (*attend)(void);
    int (*exchange)(ProtobufCBinaryData own, Hf__Exchange **all);

    /* With a non-NULL `failure`, also has the launcher end the job, whose other ranks would wait for this one. */
    void (*close)(const char *failure);
};

/* Each returns NULL unless this process was started by a PMIx launcher or a PMI launcher, respectively. */
const struct hf_launcher *hf_pmix_launcher(void);
const struct hf_launcher *hf_pmi_launcher(void);

static inline const struct hf_launcher *hf_launcher(void)
{
    return hf_pmix_launcher() ? hf_pmix_launcher() : hf_pmi_launcher();
}
