/* Waiting for and testing requests of every kind. They take handles, so that arrays need no conversion. With a
 * `flag` a call tests, and with NULL it waits. */
#pragma once

#include "libmpi/runtime/request.h"

int hf_wait_one(MPI_Request *handle, int *flag, MPI_Status *status);
int hf_wait_any(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status);
int hf_wait_all(int count, MPI_Request handles[], int *flag, MPI_Status statuses[]);
int hf_wait_some(int count, MPI_Request handles[], int *done_count, int indices[], MPI_Status statuses[],
                 bool blocking);

int hf_request_free(struct hf_request **request);
int hf_cancel(struct hf_request **request);

/* Waits for a request that the library made for itself, and releases it. */
int hf_request_await(struct hf_request *request, MPI_Status *status);
