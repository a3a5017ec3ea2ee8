/* The data that ranks send each other: the stream's framing, the frames of messages, and datatypes as they travel.
 * An input is a list of steps of two peers and of the program that they talk to. */
#include <stdlib.h>

#include "libmpi/client/peers.h"
#include "libmpi/datatype/serial.h"
#include "libmpi/message/transfer.h"
#include "libmpi/transport/framing.h"
#include "proto/base/buffer.h"
#include "tests/fuzz/sandbox.h"

enum { PEERS = 2, CONTEXTS = 3, TRANSFERS = 16, EAGER_LIMIT = 64, TYPE_WORDS = 64, TYPE_BYTES_LIMIT = 4096 };

static struct stream {
    struct hf_framing framing;
    struct hf_buffer coming;
} streams[1 + PEERS];

static struct operation {
    struct hf_transfer transfer;
    char *buffer; /* NULL while it is not under way */
} operations[TRANSFERS];

static void (*on_lost)(const uint32_t *procs, size_t count, bool with_node);
static void (*on_left)(uint32_t proc, enum hf_leaving stage, uint32_t farewell);
static struct hf_inbox *inboxes[CONTEXTS];
static struct hf_datatype *latest_type;
static struct fuzz_input input;

static uint8_t below(unsigned limit)
{
    return fuzz_take_byte(&input) % limit;
}

/* Mostly small, and sometimes at a boundary. */
static uint64_t any_number(void)
{
    uint8_t byte = fuzz_take_byte(&input);
    return byte < 160 ? byte : byte < 224 ? ((uint64_t)1 << (byte - 160)) - below(2) : (uint64_t)byte - 256;
}

void hf_daemon_on_lost(void (*handler)(const uint32_t *procs, size_t count, bool with_node))
{
    on_lost = handler;
}

void hf_daemon_on_left(void (*handler)(uint32_t proc, enum hf_leaving stage, uint32_t farewell))
{
    on_left = handler;
}

void hf_daemon_watch(HF_UNUSED uint32_t proc)
{
}

/* The peer reads only when a step says so. */
static void push(HF_UNUSED struct hf_peer *peer)
{
}

static void deliver(struct hf_peer *peer, size_t most, bool in_place)
{
    struct stream *stream = &streams[peer->proc];
    struct iovec place = hf_framing_place(peer);
    size_t size = HF_MIN(most, stream->coming.size);
    if (!size || peer->state == HF_PEER_FAILED)
        return;
    if (in_place && place.iov_len) {
        memcpy(place.iov_base, hf_buffer_data(&stream->coming), size = HF_MIN(size, place.iov_len));
        hf_framing_placed(&stream->framing, peer, size);
    } else {
        char *bytes = hf_duplicate(hf_buffer_data(&stream->coming), size);
        hf_framing_deliver(&stream->framing, peer, bytes, size);
        free(bytes);
    }
    hf_buffer_consume(&stream->coming, size);
}

static void drain(struct hf_peer *peer, bool node_lost)
{
    deliver(peer, node_lost ? 0 : SIZE_MAX, false);
    hf_peer_drained(peer);
}

static void attach(struct hf_peer *peer)
{
    static const struct hf_transport transport = {.push = push, .drain = drain};
    peer->transport = &transport;
    peer->remote = true;
}

static void read_out(struct hf_peer *peer, size_t most)
{
    struct iovec vectors[8];
    size_t count = HF_COUNT_OF(vectors), size = hf_framing_gather(peer, vectors, &count, most);
    for (size_t i = 0; i < count; i++)
        free(hf_duplicate(vectors[i].iov_base, vectors[i].iov_len));
    struct hf_list finished = HF_LIST_INIT(finished);
    hf_framing_account(&streams[peer->proc].framing, peer, HF_MIN(size, most), &finished);
    hf_framing_finish(&finished, MPI_SUCCESS);
}

static void write_frame(struct hf_peer *peer)
{
    static const char payload[UINT8_MAX];
    struct hf_frame frame = {.kind = fuzz_take_byte(&input)};
    frame.flags = below(2);
    frame.cookie = below(4);
    frame.source = (int32_t)any_number();
    frame.tag = (int32_t)any_number();
    frame.context = below(CONTEXTS + 1);
    frame.size = any_number();
    hf_buffer_append(&streams[peer->proc].coming, &frame, sizeof frame);
    hf_buffer_append(&streams[peer->proc].coming, payload, HF_MIN(hf_frame_payload(&frame), sizeof payload));
}

/* So that a touch of the buffer after this shows. */
static void on_complete(struct hf_request *request)
{
    struct operation *operation = HF_CONTAINER(request, struct operation, transfer.request);
    assert(operation->buffer && (size_t)request->bytes <= operation->transfer.data.size);
    free(operation->buffer);
    operation->buffer = NULL;
}

static void begin_transfer(struct operation *operation, struct hf_peer *peer, bool sends)
{
    static const struct hf_request_class class;
    struct hf_transfer *transfer = &operation->transfer;
    const struct hf_datatype *type = below(4) ? NULL : latest_type;
    size_t size = type ? (size_t)type->true_extent : fuzz_take_byte(&input);
    operation->buffer = hf_allocate(size);
    *transfer = (struct hf_transfer){.inbox = inboxes[below(CONTEXTS)], .peer = sends || below(2) ? peer : NULL};
    transfer->data = type ? hf_cursor_of(hf_offset(operation->buffer, -type->true_lower_bound), 1, type)
                          : hf_cursor_of_bytes(operation->buffer, size);
    transfer->entry.source = transfer->peer ? (int)peer->proc : MPI_ANY_SOURCE;
    transfer->entry.tag = sends || below(2) ? below(4) : MPI_ANY_TAG;
    hf_request_init(&transfer->request, &class, NULL);
    transfer->request.on_complete = on_complete;
    if (sends)
        hf_transfer_send(transfer, below(4));
    else
        hf_transfer_receive(transfer);
}

/* A type that is accepted is used for later transfers, in buffers that end at its true bounds. */
static void read_datatype(void)
{
    size_t count = below(TYPE_WORDS), size;
    uint64_t *words = hf_allocate(count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = any_number();
    struct hf_datatype *type, *again;
    const void *bytes;
    if (hf_type_deserialize(words, count * sizeof *words, &type))
        return;
    bool same = !hf_type_serialize(type, &bytes, &size) && !hf_type_deserialize(bytes, size, &again) &&
                again->size == type->size && again->true_extent == type->true_extent;
    assert(same);
    if (type->size <= TYPE_BYTES_LIMIT && type->true_extent <= TYPE_BYTES_LIMIT &&
        type->true_lower_bound >= -TYPE_BYTES_LIMIT && type->true_lower_bound <= TYPE_BYTES_LIMIT)
        latest_type = type;
}

static void lose(struct hf_peer *peer, bool with_node)
{
    on_lost(&peer->proc, 1, with_node);
}

static void leave(struct hf_peer *peer, uint8_t choice)
{
    enum { STAGES = HF_LEFT_AND_BACK + 1 };
    on_left(peer->proc, choice % STAGES, choice / STAGES % 4);
}

static void take_step(void)
{
    enum { FRAME, BYTES, DELIVER, READ_OUT, RECEIVE, SEND, CANCEL, DATATYPE, REVOKE, LOSE, LEAVE, KINDS };
    uint8_t kind = below(KINDS), choice = fuzz_take_byte(&input);
    struct hf_peer *peer = hf_peer_of(1 + choice % PEERS);
    struct operation *operation = &operations[choice / PEERS % TRANSFERS];
    struct fuzz_input bytes = fuzz_take(&input, kind == BYTES ? choice / PEERS : 0);
    hf_buffer_append(&streams[peer->proc].coming, bytes.bytes, bytes.size);
    if (kind == FRAME)
        write_frame(peer);
    else if (kind == DELIVER)
        deliver(peer, any_number(), choice & 2);
    else if (kind == READ_OUT)
        read_out(peer, any_number());
    else if ((kind == RECEIVE || kind == SEND) && !operation->buffer)
        begin_transfer(operation, peer, kind == SEND);
    else if (kind == CANCEL && operation->buffer)
        hf_transfer_cancel(&operation->transfer);
    else if (kind == DATATYPE)
        read_datatype();
    else if (kind == REVOKE)
        hf_context_revoke(choice % (CONTEXTS + 1));
    else if (kind == LOSE)
        lose(peer, choice & 2);
    else if (kind == LEAVE)
        leave(peer, choice / PEERS);
}

void fuzz_run(struct fuzz_input given)
{
    static struct hf_object owner = {.references = 1};
    static struct hf_control_block control_block;
    static const struct hf_welcome welcome = {.world_size = 1 + PEERS};
    input = given;
    hf_state.welcome = &welcome;
    hf_state.control_block = &control_block;
    hf_settings.network_eager_limit = EAGER_LIMIT;
    hf_peers_start(attach);
    hf_transfers_start();
    for (uint64_t context = 0; context < CONTEXTS; context++)
        inboxes[context] = hf_inbox_open(context, &owner);
    while (input.size)
        take_step();
    /* Whatever was sent, a peer's death ends all that involves it. */
    for (uint32_t proc = 1; proc <= PEERS; proc++)
        lose(hf_peer_of(proc), false);
    for (size_t i = 0; i < TRANSFERS; i++)
        assert(!operations[i].buffer || !operations[i].transfer.peer);
}
