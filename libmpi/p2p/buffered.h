/* Buffered sends, and the buffers that users attach for them. A buffer's `owner` is a communicator, a session, or NULL
 * for the process. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"

int hf_bsend_attach(void *owner, void *memory, MPI_Count size);
int hf_bsend_detach(void *owner, void *memory_address, MPI_Count *size);

/* Flushes the owner's buffer. Blocks if `request` is NULL. */
int hf_bsend_flush(void *owner, struct hf_request **request);

/* Detaches the buffer of an owner that the user is freeing. Pending messages are copied to the heap and sent from
 * there; the call waits for them only if memory runs out. */
void hf_bsend_abandon(void *owner);

int hf_bsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm);
int hf_ibsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
              struct hf_request **request);

/* Starts a buffered send, or returns an error if it cannot be buffered. An error of the send itself that is already
 * known, such as a dead receiver, goes to `*fault` instead. */
int hf_bsend_data(struct hf_cursor data, int dest, int tag, struct hf_comm *comm, int *fault);
