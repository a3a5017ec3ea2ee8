#include "libmpi/transport/tcp_wire.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    READ_BYTES = 32 * HF_KIB,
    /* From this size on, a payload is read in place. */
    IN_PLACE_BYTES = 4 * HF_KIB,
    VECTORS = 256,
    /* Up to this size, copying frames together is cheaper than a vector for the kernel. */
    FLAT_BYTES = 4 * HF_KIB,
    BATCH_BYTES = HF_MIB,
};

static enum hf_wire_result failure(ssize_t result)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return HF_WIRE_IDLE;
    if (!result)
        errno = 0;
    return HF_WIRE_BROKEN;
}

static void deliver(struct hf_wire_reader *reader, struct hf_peer *peer, const char *bytes, size_t size)
{
    for (size_t step; size; bytes += step, size -= step) {
        if (peer->intake.payload_left) {
            step = HF_MIN(size, peer->intake.payload_left);
            hf_intake_add(peer, bytes, step);
            continue;
        }
        step = HF_MIN(size, sizeof reader->frame - reader->got);
        memcpy((char *)&reader->frame + reader->got, bytes, step);
        reader->got += step;
        if (reader->got == sizeof reader->frame) {
            reader->got = 0;
            hf_intake_begin(peer, &reader->frame);
            hf_intake_advance(peer, 0);
        }
    }
}

enum hf_wire_result hf_wire_read(int fd, struct hf_wire_reader *reader, struct hf_peer *peer)
{
    static char buffer[READ_BYTES];
    struct hf_cursor *into = peer->intake.payload_left ? peer->intake.into : NULL;
    size_t in_place = into && !into->type ? HF_MIN(peer->intake.payload_left, into->size - into->position) : 0;
    bool direct = in_place >= IN_PLACE_BYTES;
    ssize_t got = direct ? recv(fd, into->base + into->position, in_place, 0) : recv(fd, buffer, sizeof buffer, 0);
    if (got <= 0)
        return failure(got);
    if (direct) {
        into->position += (size_t)got;
        hf_intake_advance(peer, (size_t)got);
    } else {
        deliver(reader, peer, buffer, (size_t)got);
    }
    return HF_WIRE_MOVED;
}

static char *payload_of(struct hf_outgoing *outgoing)
{
    if (!outgoing->packed && outgoing->data->type) {
        outgoing->packed = hf_reallocate(NULL, outgoing->frame.size, 1);
        hf_cursor_pack(outgoing->data, outgoing->packed, outgoing->frame.size);
    }
    if (outgoing->packed)
        return outgoing->packed + outgoing->frame.size - outgoing->payload_left;
    return outgoing->data->base + outgoing->data->position;
}

static ssize_t send_batch(int fd, struct hf_peer *peer, size_t *size)
{
    struct iovec vectors[VECTORS];
    size_t count = 0;
    *size = 0;
    HF_LIST_EACH (outgoing, &peer->queue, struct hf_outgoing, link) {
        size_t header_left = sizeof outgoing->frame - outgoing->header_sent;
        if (count + 2 > VECTORS || *size >= BATCH_BYTES)
            break;
        vectors[count++] = (struct iovec){(char *)&outgoing->frame + outgoing->header_sent, header_left};
        if (outgoing->payload_left)
            vectors[count++] = (struct iovec){payload_of(outgoing), outgoing->payload_left};
        *size += header_left + outgoing->payload_left;
    }
    if (*size > FLAT_BYTES)
        return sendmsg(fd, &(struct msghdr){.msg_iov = vectors, .msg_iovlen = count}, MSG_NOSIGNAL);
    char flat[FLAT_BYTES], *end = flat;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, vectors[i].iov_base, vectors[i].iov_len);
    return send(fd, flat, *size, MSG_NOSIGNAL);
}

static void account(struct hf_peer *peer, size_t sent)
{
    /* Owners are told only afterwards, since they may take other frames off the queue. */
    struct hf_list finished = HF_LIST_INIT(finished);
    struct hf_outgoing *outgoing;
    while (sent) {
        outgoing = HF_CONTAINER(peer->queue.next, struct hf_outgoing, link);
        size_t header = HF_MIN(sent, sizeof outgoing->frame - outgoing->header_sent);
        size_t payload = HF_MIN(sent - header, outgoing->payload_left);
        sent -= header + payload;
        outgoing->begun = true;
        outgoing->header_sent += (uint32_t)header;
        outgoing->payload_left -= payload;
        if (payload && !outgoing->packed)
            outgoing->data->position += payload;
        if (outgoing->header_sent == sizeof outgoing->frame && !outgoing->payload_left) {
            hf_list_remove(&outgoing->link);
            outgoing->begun = false;
            hf_list_append(&finished, &outgoing->link);
        }
    }
    while ((outgoing = HF_LIST_FIRST(&finished, struct hf_outgoing, link)))
        hf_outgoing_finish(outgoing, MPI_SUCCESS);
}

enum hf_wire_result hf_wire_write(int fd, struct hf_peer *peer)
{
    enum hf_wire_result result = HF_WIRE_IDLE;
    while (!hf_list_empty(&peer->queue)) {
        size_t size;
        ssize_t sent = send_batch(fd, peer, &size);
        if (sent <= 0)
            return failure(sent) == HF_WIRE_BROKEN ? HF_WIRE_BROKEN : result;
        account(peer, (size_t)sent);
        result = HF_WIRE_MOVED;
        if ((size_t)sent < size)
            break;
    }
    return result;
}
