#include "libmpi/transport/framing.h"

#include "libmpi/transport/staging.h"

void hf_framing_deliver(struct hf_framing *framing, struct hf_peer *peer, const char *bytes, size_t size)
{
    framing->received += size;
    for (size_t step; size; bytes += step, size -= step) {
        if (HF_UNLIKELY(framing->detour)) {
            step = framing->detour(peer, bytes, size);
            continue;
        }
        if (peer->intake.payload_left) {
            step = HF_MIN(size, peer->intake.payload_left);
            hf_intake_add(peer, bytes, step);
            continue;
        }
        if (HF_LIKELY(!framing->header_got && size >= sizeof framing->frame)) {
            memcpy(&framing->frame, bytes, step = sizeof framing->frame);
        } else {
            step = HF_MIN(size, sizeof framing->frame - framing->header_got);
            memcpy((char *)&framing->frame + framing->header_got, bytes, step);
            if ((framing->header_got += step) < sizeof framing->frame)
                continue;
            framing->header_got = 0;
        }
        size_t payload = hf_frame_payload(&framing->frame);
        if (payload <= size - step && hf_intake_shortcut(peer, &framing->frame, bytes + step, payload)) {
            step += payload;
        } else {
            hf_intake_begin(peer, &framing->frame);
            hf_intake_advance(peer, 0);
        }
    }
}

struct iovec hf_framing_place(const struct hf_peer *peer)
{
    const struct hf_cursor *into = peer->intake.payload_left ? peer->intake.into : NULL;
    if (into && into->type)
        return hf_staging_room(peer);
    if (!into || into->position >= into->size)
        return (struct iovec){0};
    return (struct iovec){into->base + into->position, HF_MIN(peer->intake.payload_left, into->size - into->position)};
}

void hf_framing_placed(struct hf_framing *framing, struct hf_peer *peer, size_t size)
{
    framing->received += size;
    if (peer->intake.staged) {
        hf_staging_filled(peer, size);
        return;
    }
    peer->intake.into->position += size;
    hf_intake_advance(peer, size);
}

static inline char *payload_of(struct hf_outgoing *outgoing)
{
    if (!outgoing->packed && outgoing->data->type) {
        outgoing->packed = hf_reallocate(NULL, outgoing->frame.size, 1);
        hf_cursor_pack(outgoing->data, outgoing->packed, outgoing->frame.size);
    }
    if (outgoing->packed)
        return outgoing->packed + outgoing->frame.size - outgoing->payload_left;
    return outgoing->data->base + outgoing->data->position;
}

size_t hf_framing_gather(struct hf_peer *peer, struct iovec *vectors, size_t *count, size_t enough)
{
    size_t size = 0, used = 0;
    HF_LIST_EACH (outgoing, &peer->queue, struct hf_outgoing, link) {
        size_t header_left = sizeof outgoing->frame - outgoing->header_sent;
        if (used + 2 > *count || size >= enough)
            break;
        vectors[used++] = (struct iovec){(char *)&outgoing->frame + outgoing->header_sent, header_left};
        if (outgoing->payload_left)
            vectors[used++] = (struct iovec){payload_of(outgoing), outgoing->payload_left};
        size += header_left + outgoing->payload_left;
    }
    *count = used;
    return size;
}

size_t hf_framing_flatten(struct hf_peer *peer, char *flat, size_t room)
{
    size_t size = 0;
    HF_LIST_EACH (outgoing, &peer->queue, struct hf_outgoing, link) {
        size_t payload = outgoing->payload_left;
        if (outgoing->begun || sizeof outgoing->frame + payload > room - size)
            return 0;
        memcpy(flat + size, &outgoing->frame, sizeof outgoing->frame);
        size += sizeof outgoing->frame;
        if (payload)
            hf_copy(flat + size, payload_of(outgoing), payload);
        size += payload;
    }
    return size;
}

static inline void account_for(struct hf_outgoing *outgoing, size_t header, size_t payload)
{
    outgoing->begun = true;
    outgoing->header_sent += (uint32_t)header;
    outgoing->payload_left -= payload;
    if (payload && !outgoing->packed)
        outgoing->data->position += payload;
}

void hf_framing_account_all(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished)
{
    framing->sent += sent;
    hf_list_move(finished, &peer->queue);
    HF_LIST_EACH (outgoing, finished, struct hf_outgoing, link)
        account_for(outgoing, sizeof outgoing->frame, outgoing->payload_left);
}

void hf_framing_account(struct hf_framing *framing, struct hf_peer *peer, size_t sent, struct hf_list *finished)
{
    framing->sent += sent;
    while (sent) {
        struct hf_outgoing *outgoing = HF_CONTAINER(peer->queue.next, struct hf_outgoing, link);
        size_t header = HF_MIN(sent, sizeof outgoing->frame - outgoing->header_sent);
        size_t payload = HF_MIN(sent - header, outgoing->payload_left);
        sent -= header + payload;
        account_for(outgoing, header, payload);
        if (outgoing->header_sent == sizeof outgoing->frame && !outgoing->payload_left) {
            hf_list_remove(&outgoing->link);
            hf_list_append(finished, &outgoing->link);
        }
    }
}

void hf_framing_finish(struct hf_list *finished, int error)
{
    struct hf_outgoing *outgoing;
    while ((outgoing = HF_LIST_FIRST(finished, struct hf_outgoing, link)))
        hf_outgoing_finish(outgoing, error);
}
