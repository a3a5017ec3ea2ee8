/* The little that is needed of a PMIx launcher: who is where, and a way for the nodes to meet. The PMIx library is
 * loaded only now, and left before the program communicates, so that the launcher takes no later death for a reason
 * to end the job. */
#pragma once

#include "proto/adoption.h"
#include "proto/util.h"

struct hf_pmix_process {
    uint32_t rank, app_number;
    bool is_first; /* of its node */
    bool has_other_nodes;
};

bool hf_pmix_is_present(void);
int hf_pmix_open(struct hf_pmix_process *process);

/* For the first rank of a node. The caller frees the message. */
int hf_pmix_describe_node(Hf__Charter **charter);

/* Collective over the job, since Slurm cannot fence a part of one. The first rank of each node gives a part and gets
 * all, in a message that it frees. The others only attend. */
int hf_pmix_attend(void);
int hf_pmix_exchange(ProtobufCBinaryData own, Hf__Exchange **all);

/* With a `failure`, asks the launcher to end the job, whose other ranks would wait for this one. */
void hf_pmix_close(const char *failure);
