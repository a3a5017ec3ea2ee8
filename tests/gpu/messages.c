/* Messages between every two kinds of memory, in every mode and shape, leave what they leave in host memory. */
// RUN: -n 1
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
// RUN: HOLDFAST_RING_MEMORY=0 HOLDFAST_SINGLE_COPY=no -n 2
// RUN: HOLDFAST_NETWORK=ucx -n 2 --virtual-nodes 2
#include "tests/gpu/buffers.h"
#include "tests/support/ucx_leaks.h"

enum mode { STANDARD, UNEXPECTED, SYNCHRONOUS, BUFFERED, PERSISTENT, PARTITIONED, PROBED, PACKED, EXTERNAL, MODES };

static int rank, peer;

static void send_packed(enum mode mode, enum memory kind, const void *out, MPI_Datatype out_type, void *in,
                        MPI_Datatype in_type, int bytes)
{
    char *packed = make(kind, (size_t)bytes, 9);
    if (mode == PACKED)
        CHECK_OK(MPI_Pack(out, 1, out_type, packed, bytes, &(int){0}, MPI_COMM_WORLD));
    else
        CHECK_OK(MPI_Pack_external("external32", out, 1, out_type, packed, bytes, &(MPI_Aint){0}));
    CHECK_OK(MPI_Sendrecv_replace(packed, bytes, MPI_PACKED, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    if (mode == PACKED)
        CHECK_OK(MPI_Unpack(packed, bytes, &(int){0}, in, 1, in_type, MPI_COMM_WORLD));
    else
        CHECK_OK(MPI_Unpack_external("external32", packed, bytes, &(MPI_Aint){0}, in, 1, in_type));
    discard(kind, packed);
}

static void exchange(enum mode mode, const void *out, MPI_Datatype out_type, void *in, MPI_Datatype in_type)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Message message;
    if (mode == STANDARD) {
        CHECK_OK(MPI_Sendrecv(out, 1, out_type, peer, 0, in, 1, in_type, peer, 0, world, MPI_STATUS_IGNORE));
    } else if (mode == UNEXPECTED || mode == SYNCHRONOUS) {
        CHECK_OK((mode == UNEXPECTED ? MPI_Isend : MPI_Issend)(out, 1, out_type, peer, 0, world, requests));
        CHECK_OK(MPI_Probe(peer, 0, world, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Recv(in, 1, in_type, peer, 0, world, MPI_STATUS_IGNORE));
    } else if (mode == BUFFERED) {
        CHECK_OK(MPI_Bsend(out, 1, out_type, peer, 0, world));
        CHECK_OK(MPI_Recv(in, 1, in_type, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE));
    } else if (mode == PERSISTENT) {
        CHECK_OK(MPI_Recv_init(in, 1, in_type, peer, 0, world, &requests[0]));
        CHECK_OK(MPI_Send_init(out, 1, out_type, peer, 0, world, &requests[1]));
        CHECK_OK(MPI_Startall(2, requests));
    } else if (mode == PARTITIONED) {
        CHECK_OK(MPI_Precv_init(in, 1, 1, in_type, peer, 0, world, MPI_INFO_NULL, &requests[0]));
        CHECK_OK(MPI_Psend_init(out, 1, 1, out_type, peer, 0, world, MPI_INFO_NULL, &requests[1]));
        CHECK_OK(MPI_Startall(2, requests));
        CHECK_OK(MPI_Pready(0, requests[1]));
    } else {
        CHECK_OK(MPI_Isend(out, 1, out_type, peer, 0, world, requests));
        CHECK_OK(MPI_Mprobe(peer, 0, world, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Mrecv(in, 1, in_type, &message, MPI_STATUS_IGNORE));
    }
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++)
        if (requests[i] != MPI_REQUEST_NULL)
            CHECK_OK(MPI_Request_free(&requests[i]));
}

/* `number` chooses the case. Its digits are in bases that have no common factor, so that few cases meet every pair. */
static void try(int ints, int number)
{
    enum mode mode = number % MODES;
    enum memory from = (number / 2 + rank) % MEMORY_KINDS, to = number % 5 % MEMORY_KINDS;
    MPI_Datatype out_type = shape(number % 11 % SHAPES, ints), in_type = shape(number % 13 % SHAPES, ints);
    size_t span = span_of(ints);
    char *out = make(from, span, (unsigned)rank), *in = make(to, span, 7);
    char *theirs = pattern(span, (unsigned)peer), *expected = pattern(span, 7);
    CHECK_OK(MPI_Sendrecv(theirs, 1, out_type, 0, 0, expected, 1, in_type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    if (mode >= PACKED)
        send_packed(mode, number / MODES % 2 ? DEVICE : HOST, out, out_type, in, in_type, ints * (int)sizeof(int));
    else
        exchange(mode, out, out_type, in, in_type);
    if (!holds(in, expected, span) || !holds_pattern(out, span, (unsigned)rank))
        FAIL("case %d of %d ints is wrong", number, ints);
    discard(from, out);
    discard(to, in);
    free(theirs);
    free(expected);
    CHECK_OK(MPI_Type_free(&out_type));
    CHECK_OK(MPI_Type_free(&in_type));
}

static void test_truncation(size_t size)
{
    char *out = make(DEVICE, size, (unsigned)rank), *in = make(DEVICE, size, 7), *expected = pattern(size, 7);
    char *theirs = pattern(size, (unsigned)peer);
    memcpy(expected, theirs, size / 3);
    CHECK_EQUAL(MPI_Sendrecv(out, (int)size, MPI_BYTE, peer, 0, in, (int)size / 3, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
    CHECK(holds(in, expected, size));
    discard(DEVICE, out);
    discard(DEVICE, in);
    free(expected);
    free(theirs);
}

/* More sends are queued than there are pinned buffers. */
static void test_burst(void)
{
    enum { MESSAGES = 80, BYTES = 40 * KIB };
    MPI_Request requests[2 * MESSAGES];
    char *out = make(DEVICE, MESSAGES * BYTES, (unsigned)rank), *in = make(DEVICE, MESSAGES * BYTES, 7);
    for (int i = 0; i < MESSAGES; i++)
        CHECK_OK(MPI_Isend(out + i * BYTES, BYTES, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[i]));
    for (int i = 0; i < MESSAGES; i++)
        CHECK_OK(MPI_Irecv(in + i * BYTES, BYTES, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[MESSAGES + i]));
    CHECK_OK(MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE));
    CHECK(holds_pattern(in, MESSAGES * BYTES, (unsigned)peer));
    discard(DEVICE, out);
    discard(DEVICE, in);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    peer = size_of(MPI_COMM_WORLD) - 1 - rank;
    char *attached = make(DEVICE, 16 * MIB, 0);
    CHECK_OK(MPI_Buffer_attach(attached, 16 * MIB));
    int number = 0;
    while (number < 400)
        try(12 << number / 40, number), number++;
    while (number < 472)
        try(60000, number++);
    while (number < 490)
        try(600000, number++);
    test_truncation(300);
    test_truncation(5 * MIB);
    test_burst();
    CHECK_OK(MPI_Buffer_detach(&attached, &(int){0}));
    discard(DEVICE, attached);
    return finish();
}
