/* What send.c and receive.c share. A "transfer" is one send or one receive (transfer.h). */
#pragma once

#include "libmpi/message/transfer.h"

/* A flag of a READY frame: the sender could put the data. */
enum { HF_READY_TO_PUT = 2 };

/* The incomplete transfers, other than posted receives that are still unmatched. */
extern struct hf_list hf_in_flight __attribute__((visibility("hidden")));

static inline void hf_transfer_finish(struct hf_transfer *transfer, int error)
{
    if (transfer->stage > HF_TRANSFER_POSTED)
        hf_list_remove(&transfer->in_flight);
    transfer->stage = HF_TRANSFER_IDLE;
    hf_request_complete(&transfer->request, error);
}

static inline void hf_transfer_mark_in_flight(struct hf_transfer *transfer, enum hf_transfer_stage stage)
{
    transfer->stage = stage;
    hf_list_append(&hf_in_flight, &transfer->in_flight);
}

void hf_sending_recall(struct hf_transfer *transfer);

void hf_sending_start(void);
void hf_receiving_start(void);

/* These disconnect a send or a receive from its peer, so that no later frame touches it. */
void hf_sending_detach(struct hf_transfer *transfer);
void hf_receiving_detach(struct hf_transfer *transfer);

/* True while this process finalizes. A message that matches no receive is then discarded, provided that its
 * communicator exists here. If the sender waits for a match, it is told of the discard, so that its send completes. */
extern bool hf_turning_down __attribute__((visibility("hidden")));
