/* The MPI calls on a communicator that need no communication. */
#include "libmpi/comm/comm.h"

#include <limits.h>

#include "libmpi/base/attribute.h"
#include "libmpi/core/error_codes.h"
#include "libmpi/p2p/buffered.h"

int hf_comm_free(struct hf_comm **comm)
{
    if ((*comm)->object.predefined)
        return hf_fail(MPI_ERR_COMM, "comm is predefined, and cannot be freed");
    HF_TRY(hf_attributes_delete(&(*comm)->object));
    hf_bsend_abandon(*comm);
    hf_release(*comm);
    *comm = NULL;
    return MPI_SUCCESS;
}

int hf_comm_group(struct hf_comm *comm, struct hf_group **group)
{
    *group = hf_retain(comm->group);
    return MPI_SUCCESS;
}

int hf_comm_remote_group(struct hf_comm *comm, struct hf_group **group)
{
    *group = hf_retain(comm->peers);
    return MPI_SUCCESS;
}

int hf_comm_compare(struct hf_comm *one, struct hf_comm *other, int *result)
{
    int local = hf_group_likeness(one->group, other->group), remote = hf_group_likeness(one->peers, other->peers);
    if (one == other)
        *result = MPI_IDENT;
    else if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        *result = MPI_UNEQUAL;
    else
        *result = local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
    return MPI_SUCCESS;
}

/* The value of a predefined attribute, or NULL if `keyval` is not predefined. */
static int *predefined_attribute(int keyval)
{
    static int tag_limit = INT_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE, clock_is_global = 0;
    static int app_number, universe_size, tolerates_faults;
    switch (keyval) {
    case MPI_TAG_UB:
        return &tag_limit;
    case MPI_HOST:
        return &host;
    case MPI_IO:
        return &io;
    case MPI_WTIME_IS_GLOBAL:
        return &clock_is_global;
    case MPI_LASTUSEDCODE:
        return &hf_last_used_code;
    case MPI_APPNUM:
        app_number = (int)hf_state.welcome->app_number;
        return &app_number;
    case MPI_UNIVERSE_SIZE:
        universe_size = (int)hf_state.welcome->universe_size;
        return &universe_size;
    case MPIX_FT:
        tolerates_faults = hf_state.welcome->tolerates_faults;
        return &tolerates_faults;
    default:
        return NULL;
    }
}

int hf_comm_get_attr(struct hf_comm *comm, int keyval, void *value_out, int *found)
{
    int *value = predefined_attribute(keyval);
    if (!value)
        return hf_attribute_get(&comm->object, keyval, value_out, found);
    memcpy(value_out, &value, sizeof value);
    *found = true;
    return MPI_SUCCESS;
}
