/* Buffered sends, and the buffers that users attach for them. A buffer's `owner` is a communicator, a session, or NULL
 * for the process. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"

int hf_bsend_attach(void *owner, void *memory, MPI_Count size);
int hf_bsend_detach(void *owner, void *memory_address, MPI_Count *size);

/* Waits, unless it is given a `request`. */
int hf_bsend_flush(void *owner, struct hf_request **request);

/* For an owner that the user is freeing: gives the buffer back without waiting. Its messages go on from copies,
 * and are waited for only if there is no memory for those. */
void hf_bsend_abandon(void *owner);

int hf_bsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm);
int hf_ibsend(const void *buffer, MPI_Count count, struct hf_datatype *type, int dest, int tag, struct hf_comm *comm,
              struct hf_request **request);

/* Fails if there is no room. `*fault` says whether the message is already known to be undeliverable. */
int hf_bsend_data(struct hf_cursor data, int dest, int tag, struct hf_comm *comm, int *fault);
