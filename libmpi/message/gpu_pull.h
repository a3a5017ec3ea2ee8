/* Single-copy transfers between GPUs on a node: the receiver maps the send buffer with CUDA IPC, and copies from it.
 * Where that cannot be done, the message is staged through host memory, as it is between nodes. */
#pragma once

#include "libmpi/gpu/ipc.h"
#include "libmpi/message/transfer.h"

/* An offer tells the receiver how to map a send buffer that is on a GPU. It is the payload of a PULL_OFFER frame. */
struct hf_gpu_offer {
    struct hf_gpu_export exported;
    uint64_t offer_epoch; /* the offer is valid while the counter in the sender's mailbox has this value */
};

/* Fills in `offer` for the send's buffer, which must be on a GPU. Returns false if the buffer is noncontiguous, cannot
 * be shared, or is not worth mapping. */
bool hf_gpu_pull_describe(const struct hf_transfer *transfer, struct hf_gpu_offer *offer);

/* Invalidates all of this process's offers. Call it when a send ends before its data was delivered, since the program
 * may then reuse the buffer. Sends that are still active fall back to staging through host memory. */
void hf_gpu_pull_withdraw_all(void);

/* Copies a matched receive's data from the sender's GPU, if that is possible. Returns whether it did. */
bool hf_gpu_pull(struct hf_transfer *transfer, const struct hf_gpu_offer *offer);

void hf_gpu_pull_start(void);
