/* Partitioned communication uses a separate context of the communicator. MPI_Psend_init sends a "greeting" message with
 * the user's tag, and MPI_Precv_init posts a receive for it, so that requests match in the order in which they were
 * created. The greeting says how the data is cut into "pieces". Each piece is one or more partitions, and is sent as a
 * message with a tag of its own once they are all ready. */
#include "libmpi/p2p/partitioned.h"

#include <stdlib.h>

#include "libmpi/p2p/operation.h"
#include "libmpi/progress/progress.h"

/* A request sends at most PIECE_LIMIT messages (pieces); with more partitions than that, a piece carries several. Each
 * send request has its own range of PIECE_LIMIT tags for its pieces, called a channel. */
enum { PIECE_LIMIT = 1024, CHANNEL_LIMIT = 1 << 20, UNUSED_TAG = -PIECE_LIMIT };

struct channels {
    struct hf_comm_part part;
    struct hf_inbox *inbox;
    struct hf_map in_use;
    int latest;
};

struct greeting {
    uint64_t bytes, piece_bytes;
    int32_t channel, piece_count;
};

struct piece {
    struct hf_transfer transfer;
    int unready; /* how many of its partitions are not yet marked ready */
};

struct partitioned {
    struct hf_request request;
    struct hf_comm *comm;
    struct hf_peer *peer; /* NULL for MPI_PROC_NULL */
    int source;           /* the sender's rank */
    const char *buffer;
    int partitions;
    MPI_Count count; /* elements in each partition */
    struct hf_datatype *type;
    struct greeting greeting;
    struct hf_transfer greeting_transfer;
    struct piece *pieces;
    int holds; /* unfinished pieces, plus one during the start; the request completes at 0 */
    int error;
    /* Only a send request uses the fields below. */
    int partitions_per_piece;
    bool *ready;
    struct hf_transfer sentinel; /* a dummy receive that never matches, to detect a failure or a revoke */
};

static void release_channels(struct hf_comm_part *part)
{
    struct channels *channels = (struct channels *)part;
    hf_inbox_close(channels->inbox);
    hf_map_clear(&channels->in_use);
    free(channels);
}

static struct channels *channels_of(struct hf_comm *comm)
{
    if (!comm->parts[HF_PART_PARTITIONS]) {
        struct channels *channels = hf_allocate(sizeof *channels);
        channels->part.release = release_channels;
        channels->inbox = hf_inbox_open(comm->context + HF_CONTEXT_PARTITIONED, comm);
        comm->parts[HF_PART_PARTITIONS] = &channels->part;
    }
    return (struct channels *)comm->parts[HF_PART_PARTITIONS];
}

static int tag_of_piece(const struct partitioned *self, int index)
{
    return -(self->greeting.channel + 1) * PIECE_LIMIT - index;
}

static struct hf_transfer *prepare(struct partitioned *self, struct hf_transfer *transfer, struct hf_cursor data,
                                   int tag, void (*on_complete)(struct hf_request *))
{
    hf_operation_prepare(transfer, &hf_operation_class, NULL, data, self->comm);
    transfer->request.on_complete = on_complete;
    transfer->request.listener = self;
    transfer->inbox = channels_of(self->comm)->inbox;
    transfer->peer = self->peer;
    transfer->entry.source = self->source;
    transfer->entry.tag = tag;
    return transfer;
}

/* Notes that one piece of the data, or the work of starting the request, has ended with `error`. Completes the request
 * if nothing else is unfinished, which may free `self`. */
static void let_go(struct partitioned *self, int error)
{
    if (!self->error)
        self->error = error;
    if (--self->holds)
        return;
    hf_transfer_abort(&self->sentinel, MPI_SUCCESS);
    hf_request_complete(&self->request, self->error);
}

static void on_piece_done(struct hf_request *piece)
{
    let_go(piece->listener, piece->error);
}

/* Fails a send's unsent pieces when its dummy receive (`sentinel`) reports a failure or a revoke. Waiting for them
 * could hang, since the program may never mark their partitions ready. */
static void on_sentinel_ended(struct hf_request *sentinel)
{
    struct partitioned *self = sentinel->listener;
    if (!sentinel->error)
        return;
    int unsent = 0;
    for (int i = 0; i < self->greeting.piece_count; i++) {
        unsent += self->pieces[i].unready > 0;
        self->pieces[i].unready = 0;
    }
    if (unsent) {
        self->holds -= unsent - 1;
        let_go(self, sentinel->error);
    }
}

static int partitions_in(const struct partitioned *self, int piece)
{
    return HF_MIN(self->partitions_per_piece, self->partitions - piece * self->partitions_per_piece);
}

static int start_send(struct hf_request *request)
{
    struct partitioned *self = (struct partitioned *)request;
    hf_daemon_check();
    self->error = self->peer ? MPI_SUCCESS : hf_proc_null_outcome(self->comm);
    self->holds = 1 + self->greeting.piece_count;
    memset(self->ready, 0, (size_t)self->partitions);
    for (int i = 0; i < self->greeting.piece_count; i++)
        self->pieces[i].unready = partitions_in(self, i);
    if (self->greeting.piece_count)
        hf_transfer_receive(prepare(self, &self->sentinel, hf_cursor_of_bytes(NULL, 0), UNUSED_TAG, on_sentinel_ended));
    let_go(self, MPI_SUCCESS);
    return MPI_SUCCESS;
}

/* Posts a receive for each piece of the data. The sender's greeting, which says how the data is cut into pieces, must
 * have been received or have failed. */
static void receive_pieces(struct partitioned *self)
{
    const struct greeting *greeting = &self->greeting;
    struct hf_cursor all = hf_cursor_of(self->buffer, self->partitions * self->count, self->type);
    self->request.bytes = (MPI_Count)HF_MIN(greeting->bytes, all.size);
    self->holds += greeting->piece_count;
    for (int i = 0; i < greeting->piece_count; i++) {
        struct hf_cursor data = all;
        data.position = HF_MIN((size_t)i * greeting->piece_bytes, all.size);
        data.size = HF_MIN(data.position + greeting->piece_bytes, all.size);
        hf_transfer_receive(prepare(self, &self->pieces[i].transfer, data, tag_of_piece(self, i), on_piece_done));
    }
    let_go(self, greeting->bytes > all.size ? MPI_ERR_TRUNCATE : self->greeting_transfer.request.error);
}

static int start_receive(struct hf_request *request)
{
    struct partitioned *self = (struct partitioned *)request;
    hf_daemon_check();
    self->error = self->peer ? MPI_SUCCESS : hf_proc_null_outcome(self->comm);
    self->holds = 1;
    if (self->greeting_transfer.request.complete)
        receive_pieces(self);
    return MPI_SUCCESS;
}

static void on_greeting_sent(struct hf_request *greeting)
{
    hf_release(greeting->listener);
}

static void on_greeting_received(struct hf_request *greeting)
{
    struct partitioned *self = greeting->listener;
    if (greeting->error)
        self->greeting = (struct greeting){0};
    self->pieces = hf_allocate(HF_MAX((size_t)self->greeting.piece_count, 1) * sizeof *self->pieces);
    if (self->request.active)
        receive_pieces(self);
    hf_release(self);
}

static int refuse_cancel(HF_UNUSED struct hf_request *request)
{
    return hf_fail(MPI_ERR_REQUEST, "a partitioned request cannot be cancelled");
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    hf_transfer_describe(&((const struct partitioned *)request)->greeting_transfer.request, waiting);
}

static const struct hf_request_class send_class = {.start = start_send, .cancel = refuse_cancel, .describe = describe};
static const struct hf_request_class receive_class = {
    .start = start_receive, .cancel = refuse_cancel, .describe = describe};

static void destroy(struct hf_object *object)
{
    struct partitioned *self = (struct partitioned *)object;
    if (self->request.class == &send_class && self->peer)
        hf_map_remove(&channels_of(self->comm)->in_use, (uint64_t)self->greeting.channel);
    hf_release(self->type);
    hf_release(self->comm);
    free(self->pieces);
    free(self->ready);
    free(self);
}

static int check_size(int partitions, MPI_Count count, const struct hf_datatype *type, const void *buffer)
{
    MPI_Count elements, bytes;
    if (count < 0)
        return hf_bad_value(MPI_ERR_COUNT, "count", count, "at least 0");
    if (__builtin_mul_overflow(count, partitions, &elements) || __builtin_mul_overflow(elements, type->size, &bytes))
        return hf_fail(MPI_ERR_COUNT, "the partitions add up to more than memory can hold");
    return hf_buffer_is_bad(buffer, elements, type) ? hf_bad_buffer("buf", buffer) : MPI_SUCCESS;
}

static struct partitioned *create(const struct hf_request_class *class, const void *buffer, int partitions,
                                  MPI_Count count, struct hf_datatype *type, int rank, struct hf_comm *comm)
{
    struct partitioned *self = hf_allocate(sizeof *self);
    hf_request_init(&self->request, class, destroy);
    self->request.owner = &comm->object;
    self->comm = hf_retain(comm);
    self->peer = rank == MPI_PROC_NULL ? NULL : hf_comm_peer(comm, rank);
    self->source = class == &send_class ? comm->rank : rank;
    self->buffer = buffer;
    self->partitions = partitions;
    self->count = count;
    self->type = hf_retain(type);
    hf_daemon_check();
    return self;
}

/* Prepares the send or receive of the greeting, the first message of a partitioned request. The request is retained
 * until the greeting completes. */
static struct hf_transfer *prepare_greeting(struct partitioned *self, int tag, void (*on_complete)(struct hf_request *))
{
    struct hf_cursor data = hf_cursor_of_bytes(&self->greeting, sizeof self->greeting);
    return prepare(hf_retain(self), &self->greeting_transfer, data, tag, on_complete);
}

static int take_channel(struct channels *channels)
{
    do
        channels->latest = channels->latest % CHANNEL_LIMIT + 1;
    while (hf_map_get(&channels->in_use, (uint64_t)channels->latest));
    hf_map_put(&channels->in_use, (uint64_t)channels->latest, channels);
    return channels->latest;
}

int hf_psend_init(const void *buffer, int partitions, MPI_Count count, struct hf_datatype *type, int dest, int tag,
                  struct hf_comm *comm, struct hf_request **request)
{
    HF_TRY(check_size(partitions, count, type, buffer));
    if (channels_of(comm)->in_use.count == CHANNEL_LIMIT)
        return hf_fail(MPI_ERR_OTHER, "the communicator already has %d partitioned sends", CHANNEL_LIMIT);
    bool *ready = malloc((size_t)partitions + 1);
    if (!ready)
        return hf_out_of_memory((size_t)partitions);
    struct partitioned *self = create(&send_class, buffer, partitions, count, type, dest, comm);
    self->ready = ready;
    *request = &self->request;
    if (!self->peer)
        return MPI_SUCCESS;
    self->partitions_per_piece = (partitions - 1) / PIECE_LIMIT + 1;
    self->greeting =
        (struct greeting){.bytes = (uint64_t)(partitions * count * type->size),
                          .piece_bytes = (uint64_t)(self->partitions_per_piece * count * type->size),
                          .channel = take_channel(channels_of(comm)),
                          .piece_count = partitions ? (partitions - 1) / self->partitions_per_piece + 1 : 0};
    self->pieces = hf_allocate(HF_MAX((size_t)self->greeting.piece_count, 1) * sizeof *self->pieces);
    hf_transfer_send(prepare_greeting(self, tag, on_greeting_sent), 0);
    return MPI_SUCCESS;
}

int hf_precv_init(void *buffer, int partitions, MPI_Count count, struct hf_datatype *type, int source, int tag,
                  struct hf_comm *comm, struct hf_request **request)
{
    HF_TRY(check_size(partitions, count, type, buffer));
    struct partitioned *self = create(&receive_class, buffer, partitions, count, type, source, comm);
    self->request.source = source;
    *request = &self->request;
    if (self->peer) {
        self->request.tag = tag;
        hf_transfer_receive(prepare_greeting(self, tag, on_greeting_received));
    } else {
        self->greeting_transfer.request.complete = true;
    }
    return MPI_SUCCESS;
}

static int check_partition(const struct partitioned *self, int partition)
{
    if (partition < 0 || partition >= self->partitions)
        return hf_bad_value(MPI_ERR_ARG, "partition", partition, "one of the request's partitions");
    return MPI_SUCCESS;
}

static int mark_ready(struct partitioned *self, int partition)
{
    HF_TRY(check_partition(self, partition));
    if (self->ready[partition])
        return hf_fail(MPI_ERR_ARG, "partition %d is already marked ready", partition);
    self->ready[partition] = true;
    if (!self->peer)
        return MPI_SUCCESS;
    int index = partition / self->partitions_per_piece;
    struct piece *piece = &self->pieces[index];
    if (!piece->unready || --piece->unready)
        return MPI_SUCCESS;
    MPI_Count first = (MPI_Count)index * self->partitions_per_piece * self->count;
    struct hf_cursor data = hf_cursor_of(hf_offset(self->buffer, first * self->type->extent),
                                         partitions_in(self, index) * self->count, self->type);
    hf_transfer_send(prepare(self, &piece->transfer, data, tag_of_piece(self, index), on_piece_done),
                     HF_SEND_IN_BACKGROUND);
    return MPI_SUCCESS;
}

static int check_sending(const struct hf_request *request)
{
    if (request->class != &send_class)
        return hf_fail(MPI_ERR_REQUEST, "request is not a partitioned send");
    return request->active ? MPI_SUCCESS : hf_fail(MPI_ERR_REQUEST, "request has not been started");
}

/* Ends an MPI_Pready call. It polls, so that earlier pieces advance while the program is still filling later ones. */
static int conclude(const struct hf_request *request, int error)
{
    if (error)
        hf_error_blame(request->owner);
    else
        hf_progress();
    return error;
}

int hf_pready_range(int low, int high, struct hf_request *request)
{
    struct partitioned *self = (struct partitioned *)request;
    int error = check_sending(request);
    if (!error && low <= high)
        error = check_partition(self, high);
    for (int partition = low; !error && partition <= high; partition++)
        error = mark_ready(self, partition);
    return conclude(request, error);
}

int hf_pready_list(int length, const int partitions[], struct hf_request *request)
{
    int error = check_sending(request);
    for (int i = 0; !error && i < length; i++)
        error = mark_ready((struct partitioned *)request, partitions[i]);
    return conclude(request, error);
}

/* Finds the messages (pieces) that carry a partition: those from `*first` to just before `*end`. */
static void find_pieces(const struct partitioned *self, int partition, uint64_t *first, uint64_t *end)
{
    const struct greeting *greeting = &self->greeting;
    uint64_t size = (uint64_t)(self->count * self->type->size), piece_size = greeting->piece_bytes;
    uint64_t total = greeting->bytes;
    /* Zero-byte partitions have no offsets, but MPI_Parrived must work for them: map them evenly onto the pieces. */
    if (!size && !total) {
        size = (uint64_t)greeting->piece_count;
        piece_size = (uint64_t)self->partitions;
        total = size * piece_size;
    }
    uint64_t start = (uint64_t)partition * size, stop = HF_MIN(start + size, total);
    *first = start < stop ? start / piece_size : 0;
    *end = start < stop ? (stop - 1) / piece_size + 1 : 0;
}

/* Sets `*arrived` for MPI_Parrived. If a partition can no longer arrive, this sets `*arrived` to true and returns the
 * error, as MPI_Test does for a failed request. */
static int look_for(const struct partitioned *self, int partition, int *arrived)
{
    *arrived = self->greeting_transfer.request.complete;
    if (!*arrived)
        return MPI_SUCCESS;
    HF_TRY(self->peer ? self->greeting_transfer.request.error : self->error);
    uint64_t first, end;
    find_pieces(self, partition, &first, &end);
    for (uint64_t i = first; i < end; i++) {
        const struct hf_request *piece = &self->pieces[i].transfer.request;
        if (piece->error) {
            *arrived = true;
            return piece->error;
        }
        *arrived &= piece->complete;
    }
    return MPI_SUCCESS;
}

int hf_parrived(struct hf_request *request, int partition, int *arrived)
{
    *arrived = true;
    if (!request)
        return MPI_SUCCESS;
    const struct partitioned *self = (struct partitioned *)request;
    int error = request->class == &receive_class ? check_partition(self, partition)
                                                 : hf_fail(MPI_ERR_REQUEST, "request is not a partitioned receive");
    if (!error && request->active && !request->complete)
        hf_progress_once();
    if (!error && request->active)
        error = hf_comm_explain(self->comm, look_for(self, partition, arrived));
    if (error)
        hf_error_blame(request->owner);
    return error;
}
