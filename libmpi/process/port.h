/* The handshake between the roots of MPI_Comm_accept and MPI_Comm_connect. */
#pragma once

#include "libmpi/core/group.h"

/* What a root learns of the other side. The caller frees the values. */
struct hf_introduction {
    uint64_t context;
    struct hf_runs group; /* as hf_proc_export gives it */
};

/* Each waits until `deadline_ms` at most. */
int hf_port_accept(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met);
int hf_port_connect(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met);
