/* Starting, cancelling and freeing requests of every kind, and creating and completing generalized requests. */
#pragma once

#include "libmpi/base/request.h"

int hf_startall(int count, MPI_Request handles[]);
int hf_cancel(struct hf_request **request);
int hf_request_free(struct hf_request **request);

int hf_grequest_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *free_state,
                      MPI_Grequest_cancel_function *cancel, void *state, struct hf_request **request);
int hf_grequest_complete(struct hf_request *request);
