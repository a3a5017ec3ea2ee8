/* Single-copy transfers within a node: the receiver pulls a long message from the sender with process_vm_readv.
 *
 * The ring's two copies overlap on two cores, which may be faster while those are otherwise idle; trials.h measures
 * that. When ranks send both ways at once, or outnumber the cores, one copy wins. The sender's memory is only read. A
 * token is read after the data, to show that the sender was still alive and its send still active. On any error, the
 * message goes through the ring instead. */
#pragma once

#include "libmpi/message/transfer.h"

/* Where a buffer and its token are in another process. A pid of 0 means that the buffer may not be pulled. */
struct hf_readable {
    char *data;
    void *token;
    pid_t pid;
};

/* Describes `data` for a peer to pull. It is valid while the 64 bits at `token` are what the peer expects. */
struct hf_readable hf_pull_allow(void *data, void *token);

/* Copies from the other process. Returns false on an error or a wrong token; `to` may then hold garbage. */
bool hf_pull_read(const struct hf_readable *from, size_t offset, char *to, size_t size, uint64_t expected_token);

/* Tells the peer where the data is, if it could be pulled. The transfer's READY must follow at once. */
void hf_pull_offer(struct hf_transfer *transfer);

/* Clears the token, so that a later pull fails. Call before the send buffer is returned to the program. */
static inline void hf_pull_withdraw(struct hf_transfer *transfer)
{
    atomic_store_explicit(&transfer->pull_token, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

/* Saves, in the arrival, the offer that preceded its READY. */
void hf_pull_note(struct hf_arrival *arrival);

/* Pulls the message of a matched receive, if that is possible and faster. Returns whether the receive has its data. */
bool hf_pull(struct hf_transfer *transfer, const struct hf_arrival *arrival);

/* Call when a receive that hf_pull declined has completed through the ring, to record its time. */
void hf_pull_note_came_by_ring(struct hf_transfer *transfer);

void hf_pull_start(void);
