/* The hint mpi_error_range says whose death automatically revokes a communicator: nobody's ("operation"), that of one
 * of its own processes ("group"), or that of any process ("global"). */
#pragma once

#include "libmpi/core/communicator.h"

enum hf_error_range { HF_RANGE_OPERATION, HF_RANGE_GROUP, HF_RANGE_GLOBAL };

/* Sets whose death revokes `comm`, and revokes it at once if a process in that range is already known to be dead. */
void hf_comm_set_error_range(struct hf_comm *comm, int range);
