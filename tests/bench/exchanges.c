/* Point-to-point patterns of applications. The ranks form a ring, or pairs. Data is written afresh for each step. */
#include <stddef.h>

#include "tests/bench/measure.h"

enum { SIDE = 32, CELLS = SIDE * SIDE * SIDE, FACES = 6, PARTICLES = 4096, MANY = 2000, TASK_DOUBLES = 32 };

static MPI_Request requests[2 * MANY];
static MPI_Datatype inner_faces[FACES], ghost_faces[FACES];

static int neighbour(int side)
{
    return (rank + (side ? 1 : size - 1)) % size;
}

static void write_afresh(double *data, int count, long step)
{
    for (int i = 0; i < count; i++)
        data[i] = (double)step;
}

static void check_ends(const double *data, int count, long step)
{
    CHECK(data[0] == step && data[count - 1] == step);
}

static void exchange(double *sent, double *received, int half, long step)
{
    write_afresh(sent, 2 * half, step);
    for (int side = 0; side < 2; side++)
        MPI_Irecv(&received[side ? half : 0], half, MPI_DOUBLE, neighbour(side), side, MPI_COMM_WORLD, &requests[side]);
    for (int side = 0; side < 2; side++)
        MPI_Isend(&sent[side ? half : 0], half, MPI_DOUBLE, neighbour(side), !side, MPI_COMM_WORLD,
                  &requests[2 + side]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    check_ends(received, 2 * half, step);
}

static void halos(long count)
{
    for (long i = 0; i < count; i++)
        exchange(out, in, length / 2, i);
}

static void halos_in_fresh_buffers(long count)
{
    for (long i = 0; i < count; i++) {
        double *sent = malloc(length * sizeof *sent), *received = malloc(length * sizeof *received);
        exchange(sent, received, length / 2, i);
        free(sent);
        free(received);
    }
}

static void solver_steps(long count)
{
    for (long i = 0; i < count; i++) {
        exchange(out, in, length / 2, i);
        for (int product = 0; product < 2; product++) {
            MPI_Allreduce(MPI_IN_PLACE, &in[product], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
            CHECK(in[product] == i * size);
        }
    }
}

static void open_persistent(void)
{
    for (int side = 0, half = length / 2; side < 2; side++) {
        MPI_Recv_init(&in[side ? half : 0], half, MPI_DOUBLE, neighbour(side), side, MPI_COMM_WORLD, &requests[side]);
        MPI_Send_init(&out[side ? half : 0], half, MPI_DOUBLE, neighbour(side), !side, MPI_COMM_WORLD,
                      &requests[2 + side]);
    }
}

static void persistent_halos(long count)
{
    for (long i = 0; i < count; i++) {
        write_afresh(out, length, i);
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        check_ends(in, length, i);
    }
}

static void close_persistent(void)
{
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
}

static void shifts(long count)
{
    for (long i = 0; i < count; i++) {
        write_afresh(out, length, i);
        MPI_Sendrecv(out, length, MPI_DOUBLE, neighbour(1), 0, in, length, MPI_DOUBLE, neighbour(0), 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        check_ends(in, length, i);
    }
}

static MPI_Datatype make_face(int axis, int layer)
{
    int sizes[] = {SIDE, SIDE, SIDE}, parts[] = {SIDE, SIDE, SIDE}, starts[3] = {0};
    MPI_Datatype face;
    parts[axis] = 1;
    starts[axis] = layer;
    MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &face);
    MPI_Type_commit(&face);
    return face;
}

static void open_faces(void)
{
    for (int face = 0; face < FACES; face++) {
        inner_faces[face] = make_face(face / 2, face % 2 ? SIDE - 2 : 1);
        ghost_faces[face] = make_face(face / 2, face % 2 ? SIDE - 1 : 0);
    }
}

static void face_exchanges(long count)
{
    for (long i = 0; i < count; i++) {
        for (int face = 0; face < FACES; face++)
            MPI_Irecv(in, 1, ghost_faces[face], neighbour(face % 2), face, MPI_COMM_WORLD, &requests[face]);
        for (int face = 0; face < FACES; face++)
            MPI_Isend(out, 1, inner_faces[face], neighbour(face % 2), face ^ 1, MPI_COMM_WORLD,
                      &requests[FACES + face]);
        MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
    }
}

static void check_faces(void)
{
    int middle = SIDE * SIDE * (SIDE / 2) + SIDE * (SIDE / 2);
    CHECK_EQUAL(in[middle], pattern(neighbour(0), middle + SIDE - 2));
}

static void close_faces(void)
{
    for (int face = 0; face < FACES; face++) {
        MPI_Type_free(&inner_faces[face]);
        MPI_Type_free(&ghost_faces[face]);
    }
}

static void migrations(long count)
{
    static struct particle {
        double position[3];
        int id;
        float mass;
        double unsent;
    } own[PARTICLES], arrived[PARTICLES];
    static int leaving[PARTICLES / 4];
    MPI_Datatype fields, particle, chosen;
    MPI_Type_create_struct(3, (int[]){3, 1, 1},
                           (MPI_Aint[]){0, offsetof(struct particle, id), offsetof(struct particle, mass)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof *own, &particle);
    MPI_Type_commit(&particle);
    for (long i = 0; i < count; i++) {
        for (int k = 0; k < PARTICLES / 4; k++)
            own[leaving[k] = 4 * k + (int)((i + (long)k * k) % 3)].id = (int)i;
        MPI_Type_create_indexed_block(PARTICLES / 4, 1, leaving, particle, &chosen);
        MPI_Type_commit(&chosen);
        MPI_Sendrecv(own, 1, chosen, neighbour(1), 0, arrived, PARTICLES, particle, neighbour(0), 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Type_free(&chosen);
        CHECK(arrived[PARTICLES / 4 - 1].id == i);
    }
    MPI_Type_free(&particle);
    MPI_Type_free(&fields);
}

static void post_many(long step)
{
    for (int k = 0; k < MANY; k++)
        MPI_Irecv(&in[k], 1, MPI_DOUBLE, neighbour(0), k, MPI_COMM_WORLD, &requests[k]);
    write_afresh(out, MANY, step);
    for (int k = 0; k < MANY; k++)
        MPI_Isend(&out[k], 1, MPI_DOUBLE, neighbour(1), k, MPI_COMM_WORLD, &requests[MANY + k]);
}

static void waits_for_any(long count)
{
    for (long i = 0; i < count; i++) {
        post_many(i);
        for (int k = 0, index; k < MANY; k++) {
            MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
            CHECK(in[index] == i);
        }
        MPI_Waitall(MANY, requests + MANY, MPI_STATUSES_IGNORE);
    }
}

static void tests_of_some(long count)
{
    static int indices[2 * MANY];
    for (long i = 0; i < count; i++) {
        post_many(i);
        for (int done = 0; done != MPI_UNDEFINED;)
            MPI_Testsome(2 * MANY, requests, &done, indices, MPI_STATUSES_IGNORE);
        check_ends(in, MANY, i);
    }
}

static void round_trips(long count, void (*send)(void), void (*receive)(void))
{
    for (long i = 0; i < count; i++) {
        write_afresh(out, length, i);
        if (rank % 2 == 0)
            send();
        receive();
        if (rank % 2)
            send();
        CHECK(in[0] == i);
    }
}

static void send_plainly(void)
{
    MPI_Send(out, length, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD);
}

static void send_synchronously(void)
{
    MPI_Ssend(out, length, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD);
}

static void receive_from_any(void)
{
    MPI_Recv(in, length, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &(MPI_Status){0});
}

static void receive_after_probe(void)
{
    MPI_Status status;
    int count;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Recv(in, count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void receive_matched(void)
{
    MPI_Message message;
    for (int found = 0; !found;)
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, length, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
}

static void receive_by_polling(void)
{
    MPI_Irecv(in, length, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD, requests);
    for (int done = 0; !done;)
        MPI_Test(requests, &done, MPI_STATUS_IGNORE);
}

static void synchronous_trips(long count)
{
    round_trips(count, send_synchronously, receive_from_any);
}

static void probed_trips(long count)
{
    round_trips(count, send_plainly, receive_after_probe);
}

static void matched_trips(long count)
{
    round_trips(count, send_plainly, receive_matched);
}

static void polled_trips(long count)
{
    round_trips(count, send_plainly, receive_by_polling);
}

static void idle_tests(long count)
{
    int done = 0;
    MPI_Irecv(in, 1, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD, requests);
    for (long i = 0; i < count && !done; i++)
        MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Cancel(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void idle_probes(long count)
{
    int found = 0;
    for (long i = 0; i < count && !found; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

/* Rank 0 answers each other rank once. */
static void task_rounds(long count)
{
    MPI_Status status;
    for (long i = 0; i < count * (rank ? 1 : size - 1); i++) {
        out[0] = (double)i;
        if (rank)
            MPI_Send(out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        MPI_Recv(in, TASK_DOUBLES, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (!rank)
            MPI_Send(in, TASK_DOUBLES, MPI_DOUBLE, status.MPI_SOURCE, 2, MPI_COMM_WORLD);
        CHECK(!rank || in[0] == i);
    }
}

const struct row exchange_rows[] = {
    {"halo", .run = halos},
    {"halo-fresh", .run = halos_in_fresh_buffers},
    {"halo-persistent", .run = persistent_halos, .open = open_persistent, .close = close_persistent},
    {"solver", .run = solver_steps},
    {"shift", .run = shifts},
    {"faces", CELLS, face_exchanges, check_faces, .open = open_faces, .close = close_faces},
    {"migrate", .run = migrations},
    {"waitany", MANY, .run = waits_for_any},
    {"testsome", MANY, .run = tests_of_some},
    {"ssend", .run = synchronous_trips},
    {"probe", .run = probed_trips},
    {"improbe", .run = matched_trips},
    {"poll", .run = polled_trips},
    {"idle-test", 1, .run = idle_tests},
    {"idle-probe", .run = idle_probes},
    {"tasks", TASK_DOUBLES, .run = task_rounds},
    {0},
};
