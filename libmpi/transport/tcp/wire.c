#include "libmpi/transport/tcp/wire.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    READ_BYTES = 32 * HF_KIB,
    /* Payload of at least this size is read directly into its destination, instead of being copied from a buffer. */
    IN_PLACE_BYTES = 4 * HF_KIB,
    VECTORS = 256,
    /* Up to this size, copying frames into one buffer is cheaper than passing an iovec array to sendmsg. */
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

static enum hf_wire_result read_records(int fd, struct hf_cipher *cipher, struct hf_framing *framing,
                                        struct hf_peer *peer)
{
    struct hf_buffer *arrived = &cipher->arrived;
    /* Reading up to the next record's head saves moving that record to the front of the buffer. */
    size_t size = arrived->size >= HF_RECORD_HEAD_BYTES ? hf_cipher_record_bytes(hf_buffer_data(arrived)) : 0;
    size_t room = size ? size + HF_RECORD_HEAD_BYTES - arrived->size : FLAT_BYTES;
    ssize_t got = recv(fd, hf_buffer_reserve(arrived, room), room, 0);
    if (got <= 0)
        return failure(got);
    arrived->size += (size_t)got;
    while (arrived->size >= HF_RECORD_HEAD_BYTES) {
        uint8_t *record = hf_buffer_data(arrived);
        if ((size = hf_cipher_record_bytes(record)) > arrived->size)
            break;
        if (!size || !hf_cipher_open(cipher, record, size)) {
            errno = EBADMSG;
            return HF_WIRE_BROKEN;
        }
        hf_framing_deliver(framing, peer, (char *)record + HF_RECORD_HEAD_BYTES,
                           size - HF_RECORD_HEAD_BYTES - HF_RECORD_TAG_BYTES);
        hf_buffer_consume(arrived, size);
    }
    return HF_WIRE_MOVED;
}

enum hf_wire_result hf_wire_read(int fd, struct hf_cipher *cipher, struct hf_framing *framing, struct hf_peer *peer)
{
    static char buffer[READ_BYTES];
    if (HF_UNLIKELY(cipher))
        return read_records(fd, cipher, framing, peer);
    struct iovec place = framing->detour ? (struct iovec){0} : hf_framing_place(peer);
    bool direct = place.iov_len >= IN_PLACE_BYTES;
    ssize_t got = direct ? recv(fd, place.iov_base, place.iov_len, 0) : recv(fd, buffer, sizeof buffer, 0);
    if (got <= 0)
        return failure(got);
    if (direct)
        hf_framing_placed(framing, peer, (size_t)got);
    else
        hf_framing_deliver(framing, peer, buffer, (size_t)got);
    return HF_WIRE_MOVED;
}

static ssize_t send_vectors(int fd, struct hf_peer *peer, size_t *size)
{
    struct iovec vectors[VECTORS];
    size_t count = VECTORS;
    *size = hf_framing_gather(peer, vectors, &count, BATCH_BYTES);
    return sendmsg(fd, &(struct msghdr){.msg_iov = vectors, .msg_iovlen = count}, MSG_NOSIGNAL);
}

/* Makes a record of the start of the peer's queue, and returns its length. Its frames stay in the queue until all of it
 * is written, since what a process has sent must outlive it. They count as begun, so that none is taken out. */
static size_t seal(struct hf_cipher *cipher, struct hf_peer *peer, uint8_t *record)
{
    struct iovec vectors[VECTORS];
    size_t count = VECTORS, size = hf_framing_gather(peer, vectors, &count, HF_RECORD_DATA_BYTES), covered = 0;
    cipher->unsent_stream_bytes = size = HF_MIN(size, HF_RECORD_DATA_BYTES);
    HF_LIST_EACH (outgoing, &peer->queue, struct hf_outgoing, link) {
        if (covered >= size)
            break;
        outgoing->begun = true;
        covered += sizeof outgoing->frame - outgoing->header_sent + outgoing->payload_left;
    }
    return hf_cipher_seal(cipher, vectors, size, record);
}

static enum hf_wire_result write_records(int fd, struct hf_cipher *cipher, struct hf_framing *framing,
                                         struct hf_peer *peer)
{
    static uint8_t fresh[HF_LONGEST_RECORD];
    struct hf_buffer *unsent = &cipher->unsent;
    while (!hf_list_empty(&peer->queue)) {
        const uint8_t *record = unsent->size ? hf_buffer_data(unsent) : fresh;
        size_t size = unsent->size ? unsent->size : seal(cipher, peer, fresh);
        errno = ENOMEM;
        ssize_t sent = size ? send(fd, record, size, MSG_NOSIGNAL) : -1;
        if (sent <= 0 && failure(sent) == HF_WIRE_BROKEN)
            return HF_WIRE_BROKEN;
        size_t done = (size_t)HF_MAX(sent, 0);
        if (record != fresh)
            hf_buffer_consume(unsent, done);
        else if (done < size)
            hf_buffer_append(unsent, record + done, size - done);
        if (unsent->size)
            break;
        struct hf_list finished = HF_LIST_INIT(finished);
        hf_framing_account(framing, peer, cipher->unsent_stream_bytes, &finished);
        hf_framing_finish(&finished, MPI_SUCCESS);
    }
    return HF_WIRE_MOVED;
}

enum hf_wire_result hf_wire_write(int fd, struct hf_cipher *cipher, struct hf_framing *framing, struct hf_peer *peer)
{
    enum hf_wire_result result = HF_WIRE_IDLE;
    if (HF_UNLIKELY(cipher))
        return write_records(fd, cipher, framing, peer);
    while (!hf_list_empty(&peer->queue)) {
        char flat[FLAT_BYTES];
        size_t size = hf_framing_flatten(peer, flat, sizeof flat);
        bool is_flat = size;
        ssize_t sent = is_flat ? send(fd, flat, size, MSG_NOSIGNAL) : send_vectors(fd, peer, &size);
        if (sent <= 0)
            return failure(sent) == HF_WIRE_BROKEN ? HF_WIRE_BROKEN : result;
        struct hf_list finished = HF_LIST_INIT(finished);
        if (is_flat && (size_t)sent == size)
            hf_framing_account_all(framing, peer, size, &finished);
        else
            hf_framing_account(framing, peer, (size_t)sent, &finished);
        hf_framing_finish(&finished, MPI_SUCCESS);
        result = HF_WIRE_MOVED;
        if ((size_t)sent < size)
            break;
    }
    return result;
}
