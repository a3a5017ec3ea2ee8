/* Creating, freeing and querying communicators. A constructor returns at every surviving rank, whichever ranks die. It
 * involves the daemon only if the parent communicator's hint mpi_error_uniform asks for the same outcome at all
 * ranks. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/core/communicator.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/core/info.h"

/* Any `info` may be NULL. */
int hf_comm_dup(struct hf_comm *comm, struct hf_comm **copy);
int hf_comm_dup_with_info(struct hf_comm *comm, const struct hf_info *info, struct hf_comm **copy);
int hf_comm_idup_with_info(struct hf_comm *comm, const struct hf_info *info, struct hf_comm **copy,
                           struct hf_request **request);

int hf_comm_split(struct hf_comm *comm, int color, int key, struct hf_comm **part);
int hf_comm_split_type(struct hf_comm *comm, int type, int key, struct hf_info *info, struct hf_comm **part);
int hf_comm_create(struct hf_comm *comm, struct hf_group *group, struct hf_comm **part);
int hf_comm_create_group(struct hf_comm *comm, struct hf_group *group, int tag, struct hf_comm **part);
int hf_comm_create_from_group(struct hf_group *group, const char *tag, const struct hf_info *info,
                              struct hf_errhandler *errhandler, struct hf_comm **made);

/* `bridge` (the standard's peer_comm) and `remote` are significant only at the rank `local_leader`. */
int hf_intercomm_create(struct hf_comm *local, int local_leader, MPI_Comm bridge, int remote_leader, int tag,
                        struct hf_comm **made);
int hf_intercomm_create_from_groups(struct hf_group *local, int local_leader, MPI_Group remote, int remote_leader,
                                    const char *tag, const struct hf_info *info, struct hf_errhandler *errhandler,
                                    struct hf_comm **made);
int hf_intercomm_merge(struct hf_comm *comm, int high, struct hf_comm **merged);

int hf_comm_free(struct hf_comm **comm);
int hf_comm_group(struct hf_comm *comm, struct hf_group **group);
int hf_comm_remote_group(struct hf_comm *comm, struct hf_group **group);
int hf_comm_compare(struct hf_comm *one, struct hf_comm *other, int *result);

/* Gets a user's attribute, or a predefined one such as MPI_TAG_UB. */
int hf_comm_get_attr(struct hf_comm *comm, int keyval, void *value_out, int *found);

int hf_comm_set_info(struct hf_comm *comm, const struct hf_info *info);
int hf_comm_get_info(struct hf_comm *comm, struct hf_info **info);
