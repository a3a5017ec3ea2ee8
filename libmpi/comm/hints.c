/* A communicator's info hints. Unknown keys and invalid values are ignored. */
#include "libmpi/comm/comm.h"
#include "libmpi/comm/error_range.h"
#include "libmpi/gpu/gpu.h"

enum { MOST_CHOICES = 3 };

static void set_uniformity(struct hf_comm *comm, int uniformity)
{
    comm->uniformity = (enum hf_uniformity)uniformity;
}

static const struct hint {
    const char *key;
    const char *choices[MOST_CHOICES]; /* the first is the default */
    void (*apply)(struct hf_comm *comm, int choice);
} hints[] = {
    {"mpi_assert_no_any_tag", {"false", "true"}, NULL},
    {"mpi_assert_no_any_source", {"false", "true"}, NULL},
    {"mpi_assert_exact_length", {"false", "true"}, NULL},
    {"mpi_assert_allow_overtaking", {"false", "true"}, NULL},
    {"mpi_assert_strict_persistent_collective_ordering", {"false", "true"}, NULL},
    {"mpi_error_range", {"operation", "group", "global"}, hf_comm_set_error_range},
    {"mpi_error_uniform", {"local", "create", "coll"}, set_uniformity},
};

int hf_comm_set_info(struct hf_comm *comm, const struct hf_info *info)
{
    for (const struct hint *hint = hints; info && hint < hints + HF_COUNT_OF(hints); hint++) {
        for (int choice = 0; choice < MOST_CHOICES && hint->choices[choice]; choice++) {
            if (!hf_info_says(hf_info_value(info, hint->key), hint->choices[choice]))
                continue;
            if (!comm->hints)
                comm->hints = &hf_info_new(NULL)->object;
            hf_info_put((struct hf_info *)comm->hints, hint->key, hint->choices[choice]);
            if (hint->apply)
                hint->apply(comm, choice);
        }
    }
    return MPI_SUCCESS;
}

int hf_comm_get_info(struct hf_comm *comm, struct hf_info **info)
{
    *info = hf_info_new((struct hf_info *)comm->hints);
    for (size_t i = 0; i < HF_COUNT_OF(hints); i++)
        if (!hf_info_value(*info, hints[i].key))
            hf_info_put(*info, hints[i].key, hints[i].choices[0]);
    hf_info_put(*info, "mpi_memory_alloc_kinds", hf_memory_kinds());
    return MPI_SUCCESS;
}
