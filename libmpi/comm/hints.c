/* A communicator's hints. One that is unknown, or has a value that it cannot take, is ignored. */
#include <stdlib.h>

#include "libmpi/comm/comm.h"
#include "libmpi/ft/ft.h"

enum { MOST_CHOICES = 3 };
enum error_range { RANGE_OPERATION, RANGE_GROUP, RANGE_GLOBAL };

/* Kept by a communicator that is to be revoked when a process dies. */
struct death_watch {
    struct hf_comm_part part;
    struct hf_list link;
    struct hf_comm *comm;
    enum error_range range;
};

static struct hf_list watches = HF_LIST_INIT(watches);

static bool is_due(const struct death_watch *watch)
{
    hf_comm_update_failed(watch->comm);
    const uint32_t *dead = watch->range == RANGE_GLOBAL ? hf_peers.dead : watch->comm->failed;
    size_t count = watch->range == RANGE_GLOBAL ? hf_peers.dead_count : watch->comm->failed_count;
    for (size_t i = 0; i < count; i++)
        if (hf_peer_of(dead[i])->state == HF_PEER_FAILED)
            return true;
    return false;
}

static void on_peer_gone(struct hf_peer *peer)
{
    /* A revoke completes requests, which may free any of the communicators. */
    struct hf_list unseen;
    struct death_watch *watch;
    hf_list_move(&unseen, &watches);
    while ((watch = HF_LIST_FIRST(&unseen, struct death_watch, link))) {
        hf_list_remove(&watch->link);
        hf_list_append(&watches, &watch->link);
        if (peer->state == HF_PEER_FAILED && is_due(watch))
            hf_comm_revoke(watch->comm);
    }
}

static void end_watch(struct hf_comm_part *part)
{
    hf_list_remove(&((struct death_watch *)part)->link);
    free(part);
}

static void set_range(struct hf_comm *comm, int range)
{
    static bool listening;
    if (comm->parts[HF_PART_ERROR_RANGE])
        end_watch(comm->parts[HF_PART_ERROR_RANGE]);
    comm->parts[HF_PART_ERROR_RANGE] = NULL;
    if (range == RANGE_OPERATION)
        return;
    if (!listening)
        hf_peers_listen(on_peer_gone);
    listening = true;
    struct death_watch *watch = hf_allocate(sizeof *watch);
    *watch = (struct death_watch){.part = {end_watch}, .comm = comm, .range = (enum error_range)range};
    hf_list_append(&watches, &watch->link);
    comm->parts[HF_PART_ERROR_RANGE] = &watch->part;
    if (is_due(watch))
        hf_comm_revoke(comm);
}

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
    {"mpi_error_range", {"operation", "group", "global"}, set_range},
    {"mpi_error_uniform", {"local", "create", "coll"}, set_uniformity},
    {"mpi_memory_alloc_kinds", {HF_MEMORY_KINDS}, NULL},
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
    return MPI_SUCCESS;
}
