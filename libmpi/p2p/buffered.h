/* Buffered sends, and the buffers that users attach for them. A buffer's `owner` is a communicator, a session, or NULL
 * for the process. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"

int hf_bsend_attach(void *owner, void *memory, MPI_Count size);
int hf_bsend_detach(void *owner, void *memory_address, MPI_Count *size);

/* Waits until the messages now in the owner's buffer have been sent. If `request` is not NULL, returns a request for
 * that instead of waiting. */
int hf_bsend_flush(void *owner, struct hf_request **request);

/* Detaches the buffer of an owner that the user is freeing. Pending messages are copied to the heap and sent from
 * there; the call waits for them only if memory runs out. */
void hf_bsend_abandon(void *owner);

int hf_bsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm);
int hf_ibsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
              struct hf_request **request);

/* Starts a buffered send. Returns an error only if the message cannot be buffered. If the send itself is already known
 * to have failed, say because the receiver is dead, that error is stored in `*fault`. */
int hf_bsend_data(struct hf_cursor data, int dest, int tag, struct hf_comm *comm, int *fault);
