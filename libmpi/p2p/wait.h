/* Waiting for and testing requests of every kind. These functions take MPI_Request handles rather than pointers, so
 * that arrays need no conversion. One that has a `flag` argument waits if `flag` is NULL, and otherwise tests. */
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
