#include "libmpi/comm/error_range.h"

#include <stdlib.h>

#include "libmpi/ft/ft.h"

/* The state kept for a communicator that must be revoked when a process dies, as its hint mpi_error_range asks. */
struct death_watch {
    struct hf_comm_part part;
    struct hf_list link;
    struct hf_comm *comm;
    enum hf_error_range range;
};

static struct hf_list watches = HF_LIST_INIT(watches);

static bool is_due(const struct death_watch *watch)
{
    hf_comm_update_failed(watch->comm);
    const uint32_t *dead = watch->range == HF_RANGE_GLOBAL ? hf_peers.dead : watch->comm->failed;
    size_t count = watch->range == HF_RANGE_GLOBAL ? hf_peers.dead_count : watch->comm->failed_count;
    for (size_t i = 0; i < count; i++)
        if (hf_peer_of(dead[i])->state == HF_PEER_FAILED)
            return true;
    return false;
}

static void on_peer_gone(struct hf_peer *peer)
{
    /* Move the watches to `unseen` and take them back one at a time. An ordinary walk of the list would be unsafe: a
     * revoke completes requests, which may free any communicator and unlink its watch. */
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

void hf_comm_set_error_range(struct hf_comm *comm, int range)
{
    static bool listening;
    if (comm->parts[HF_PART_ERROR_RANGE])
        end_watch(comm->parts[HF_PART_ERROR_RANGE]);
    comm->parts[HF_PART_ERROR_RANGE] = NULL;
    if (range == HF_RANGE_OPERATION)
        return;
    if (!listening)
        hf_peers_listen(on_peer_gone);
    listening = true;
    struct death_watch *watch = hf_allocate(sizeof *watch);
    *watch = (struct death_watch){.part = {end_watch}, .comm = comm, .range = (enum hf_error_range)range};
    hf_list_append(&watches, &watch->link);
    comm->parts[HF_PART_ERROR_RANGE] = &watch->part;
    if (is_due(watch))
        hf_comm_revoke(comm);
}
