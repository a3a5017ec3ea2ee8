/* Waiting for and testing requests of every kind. They take handles, so that arrays need no conversion. A call tests if
 * `flag` is not NULL, and otherwise waits. */
#pragma once

#include "libmpi/p2p/request.h"

int hf_wait_one(MPI_Request *handle, int *flag, MPI_Status *status);
int hf_wait_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status);
int hf_wait_all(int count, MPI_Request handles[], int *flag, MPI_Status statuses[]);
int hf_wait_some(int count, MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[],
                 bool blocking);

/* MPI_Request_get_status and its variants: these test without freeing or deactivating the requests. */
int hf_peek_one(MPI_Request handle, int *flag, MPI_Status *status);
int hf_peek_any(int count, const MPI_Request handles[], int *index, int *flag, MPI_Status *status);
int hf_peek_all(int count, const MPI_Request handles[], int *flag, MPI_Status statuses[]);
int hf_peek_some(int count, const MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[]);

/* Waits for a request that the library made for itself, and releases it. */
int hf_request_await(struct hf_request *request, MPI_Status *status);
