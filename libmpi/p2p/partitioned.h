/* Partitioned communication. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"

int hf_psend_init(const void *buffer, int partitions, MPI_Count count, struct hf_datatype *type, int dest, int tag,
                  struct hf_comm *comm, struct hf_request **request);
int hf_precv_init(void *buffer, int partitions, MPI_Count count, struct hf_datatype *type, int source, int tag,
                  struct hf_comm *comm, struct hf_request **request);

int hf_pready_range(int low, int high, struct hf_request *request);
int hf_pready_list(int length, const int partitions[], struct hf_request *request);
int hf_parrived(struct hf_request *request, int partition, int *arrived);
