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

enum hf_wire_result hf_wire_read(int fd, struct hf_framing *framing, struct hf_peer *peer)
{
    static char buffer[READ_BYTES];
    struct iovec place = hf_framing_place(peer);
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

enum hf_wire_result hf_wire_write(int fd, struct hf_framing *framing, struct hf_peer *peer)
{
    enum hf_wire_result result = HF_WIRE_IDLE;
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
