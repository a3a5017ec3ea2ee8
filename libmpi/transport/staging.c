#include "libmpi/transport/staging.h"

#include "libmpi/gpu/pinned.h"

void hf_staging_fetch(struct hf_outgoing *outgoing)
{
    if (!outgoing->payload_left || !hf_cursor_is_on_gpu(outgoing->data))
        return;
    outgoing->packed = hf_pinned_take(outgoing->payload_left);
    hf_cursor_pack(outgoing->data, outgoing->packed, outgoing->payload_left);
}

struct iovec hf_staging_room(const struct hf_peer *peer)
{
    size_t staged = peer->intake.staged;
    if (!staged)
        return (struct iovec){0};
    return (struct iovec){peer->stage + staged, HF_MIN(HF_PINNED_BYTES - staged, peer->intake.payload_left)};
}

void hf_staging_drop(struct hf_peer *peer)
{
    hf_pinned_free(peer->stage);
    peer->stage = NULL;
    peer->intake.staged = 0;
}

void hf_staging_filled(struct hf_peer *peer, size_t size)
{
    struct hf_intake *intake = &peer->intake;
    if ((intake->staged += size) == HF_PINNED_BYTES || size == intake->payload_left) {
        hf_cursor_unpack(intake->into, peer->stage, intake->staged);
        hf_staging_drop(peer);
    }
    hf_intake_advance(peer, size);
}

void hf_intake_add_typed(struct hf_peer *peer, const char *bytes, size_t size)
{
    struct hf_intake *intake = &peer->intake;
    if (!size || (!intake->staged && !hf_cursor_is_on_gpu(intake->into))) {
        hf_cursor_unpack(intake->into, bytes, size);
        hf_intake_advance(peer, size);
        return;
    }
    for (size_t step; size; bytes += step, size -= step) {
        if (!intake->staged) {
            hf_staging_drop(peer);
            peer->stage = hf_pinned_take(HF_MIN(intake->payload_left, HF_PINNED_BYTES));
        }
        step = HF_MIN(size, HF_PINNED_BYTES - intake->staged);
        hf_copy_data(peer->stage + intake->staged, bytes, step);
        hf_staging_filled(peer, step);
    }
}
