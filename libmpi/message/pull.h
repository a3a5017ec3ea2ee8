/* Single-copy transfers within a node: the receiver pulls a long message from the sender with process_vm_readv.
 *
 * Sending through the shared-memory ring takes two copies, but they overlap on two cores, so it may be faster while
 * those cores are otherwise idle; trials.h measures that. When the sender computes, or many ranks share a core,
 * pulling is faster. The sender's memory is only read. After the data, the receiver reads a token, a 64-bit value which
 * shows that the sender was still alive and its send still active. On any error, the ring is used instead. */
#pragma once

#include "libmpi/message/transfer.h"

/* The addresses, in another process, of a buffer and of the 64-bit token that shows the buffer to be still valid. A pid
 * of 0 means that the buffer may not be read. */
struct hf_readable {
    char *data;
    void *token;
    pid_t pid;
};

/* Describes `data` for a peer to pull. A pull succeeds only while the 64 bits at `token` are what the peer expects. */
struct hf_readable hf_pull_allow(void *data, void *token);

/* Copies `size` bytes, from `offset` in another process's buffer, to `to`. Returns false on an error or if that
 * process's token is not `expected_token`; `to` may then hold garbage. */
bool hf_pull_read(const struct hf_readable *from, size_t offset, char *to, size_t size, uint64_t expected_token);

/* Sends the receiver a PULL_OFFER frame with the data's address, if the data can be pulled. The send's rendezvous
 * request (its READY frame) must be sent next. Returns whether the receiver will probably need no help. */
bool hf_pull_offer(struct hf_transfer *transfer);

/* Makes any later attempt to pull this send's data fail, by clearing the token that the receiver checks. Call before
 * the program may reuse the send buffer. */
static inline void hf_pull_withdraw(struct hf_transfer *transfer)
{
    atomic_store_explicit(&transfer->pull_token, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

/* Stores the location of the sender's buffer in `arrival->data`, when a rendezvous request (READY frame) arrives. The
 * location comes from the PULL_OFFER frame just before the request, and is all zeros if there was none. Returns the
 * arrival, which may have moved. */
struct hf_arrival *hf_pull_note(struct hf_arrival *arrival);

/* Copies a matched receive's data from the sender's memory, if that is possible and faster than the shared-memory ring.
 * Returns whether it did. */
bool hf_pull(struct hf_transfer *transfer, const struct hf_arrival *arrival);

/* Whether many ranks share the cores. Their rings are small, and each refill costs a context switch. */
bool hf_pull_is_always_faster(void);

void hf_pull_start(void);
