/* The handshake between the roots of MPI_Comm_accept and MPI_Comm_connect. */
#pragma once

#include "libmpi/core/group.h"

/* What a root learns of the other side in the handshake. The caller frees `group.values`. */
struct hf_introduction {
    uint64_t context;
    struct hf_runs group; /* the remote group, as process ids that are valid across jobs */
};

/* The server's and the client's side of the handshake. Each fails with MPI_ERR_PORT at `deadline_ms`. */
int hf_port_accept(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met);
int hf_port_connect(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met);
