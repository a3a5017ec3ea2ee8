/* Puts and gets by the network card, which need nothing of the target's processor. An origin asks for the target's key
 * with its first operation, and sends messages until it has one. An operation that fails is sent again as a message.
 *
 * Accumulates always go as messages. A card's atomics are not atomic with the processor's, which the target and its
 * node's other ranks use, and one that was cut short could not be repeated. */
#pragma once

#include "libmpi/rma/operation.h"

void hf_window_rdma_start(void);

/* Starts the operation if the card can do it, and returns whether it did. `request` may be NULL. */
bool hf_window_rdma_issue(struct hf_member *member, const struct hf_operation *operation, struct hf_request *request);

/* Ends the operations to the target with `error`, and forgets its key. */
void hf_window_rdma_abort(struct hf_member *member, int error);

/* At the target: registers the window, and sends its key to the origin. */
void hf_window_rdma_give_key(struct hf_member *origin);
