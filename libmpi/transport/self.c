#include "libmpi/transport/self.h"

static void push(struct hf_peer *peer)
{
    struct hf_outgoing *outgoing;
    while ((outgoing = HF_LIST_FIRST(&peer->queue, struct hf_outgoing, link))) {
        struct hf_frame frame = outgoing->frame;
        size_t size = outgoing->payload_left;
        hf_intake_begin(peer, &frame);
        if (size && peer->intake.into) {
            struct hf_cursor piece = *outgoing->data;
            piece.size = piece.position + size;
            hf_cursor_copy(peer->intake.into, &piece);
        }
        if (size)
            outgoing->data->position += size;
        hf_outgoing_finish(outgoing, MPI_SUCCESS);
        hf_intake_advance(peer, size);
    }
}

static void drain(struct hf_peer *peer, HF_UNUSED bool node_lost)
{
    hf_peer_drained(peer);
}

const struct hf_transport hf_self_transport = {.push = push, .drain = drain};
