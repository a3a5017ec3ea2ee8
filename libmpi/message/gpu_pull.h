/* Single-copy transfers between GPUs on a node: the receiver maps the send buffer with CUDA IPC, and copies from it.
 * Where that cannot be done, the message is staged through host memory, as it is between nodes. */
#pragma once

#include "libmpi/gpu/ipc.h"
#include "libmpi/message/transfer.h"

/* The payload of a PULL_OFFER frame for a buffer on a GPU. */
struct hf_gpu_offer {
    struct hf_gpu_export exported;
    uint64_t offer_epoch; /* the sender's, which its mailbox shows for as long as the offer is good */
};

/* Describes the send's buffer, which must be on a GPU. Returns false if the receiver cannot map it. */
bool hf_gpu_pull_describe(const struct hf_transfer *transfer, struct hf_gpu_offer *offer);

/* Makes all that this process has offered so far invalid. Call when a send ends early, before the program may reuse its
 * buffer. The receivers of the other sends then ask for their data. */
void hf_gpu_pull_withdraw_all(void);

/* Copies a matched receive's data from the sender's GPU, if that is possible. Returns whether it did. */
bool hf_gpu_pull(struct hf_transfer *transfer, const struct hf_gpu_offer *offer);

void hf_gpu_pull_start(void);
