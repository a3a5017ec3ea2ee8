/* How long a checkpoint of rank 0's memory stalls the program and takes to be safe, how long it takes to get back from
 * another node, and the floors under those: one copy of the memory, and one transfer of it to rank 1 over TLS, with the
 * daemons' cipher. The row's size is the memory's. In a job of more than two ranks, each has such memory. */
#include "tests/bench/measure.h"

#ifdef WITH_HOLDFAST
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <string.h>
#include <unistd.h>

/* A BASELINE may lack these, and can then still run the other rows. */
__attribute__((weak)) int MPIX_Win_icheckpoint(MPI_Win win, const char *name, MPI_Count *version, MPI_Request *request);
__attribute__((weak)) int MPIX_Checkpoint_delete(const char *name);

enum { PAGE_BYTES = 4096, KEY_BYTES = 32 };

static char *state, *copy, stamp;
static MPI_Win window;
static MPI_Request request;
static MPI_Count version;
static SSL *channel;

static int has_state(void)
{
    return !rank || size > 2;
}

static void make_state(void)
{
    CHECK((state = malloc(sweep_bytes)) && (copy = malloc(sweep_bytes)));
}

static void free_state(void)
{
    free(state);
    free(copy);
}

static void change_state(void)
{
    stamp++;
    if (has_state())
        memset(state, stamp, sweep_bytes);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* One page in each hundred, and other pages each time. */
static void change_a_hundredth(void)
{
    static size_t round;
    round++;
    for (size_t at = round % 100 * PAGE_BYTES; has_state() && at < sweep_bytes; at += (size_t)100 * PAGE_BYTES)
        memset(state + at + 1, (int)(round / 100 + 1) + stamp, PAGE_BYTES - 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void check_stamps(const char *bytes)
{
    for (size_t at = 0; at < sweep_bytes; at += PAGE_BYTES)
        CHECK_EQUAL(bytes[at], stamp);
}

static void open_window(void)
{
    make_state();
    MPI_Win_create(state, has_state() ? (MPI_Aint)sweep_bytes : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    change_state();
    MPIX_Win_checkpoint(window, "state", &version);
}

static void close_window(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (MPIX_Checkpoint_delete)
        MPIX_Checkpoint_delete("state");
    MPI_Win_free(&window);
    free_state();
}

static void checkpoint(void)
{
    MPIX_Win_checkpoint(window, "state", &version);
}

static void checkpoints(long count)
{
    for (; count--; checkpoint())
        untimed(change_state);
}

static void sparse_checkpoints(long count)
{
    for (; count--; checkpoint())
        untimed(change_a_hundredth);
}

static void wait_until_safe(void)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void stalls(long count)
{
    CHECK(MPIX_Win_icheckpoint);
    for (; count--; untimed(wait_until_safe)) {
        untimed(change_state);
        MPIX_Win_icheckpoint(window, "state", &version, &request);
    }
}

static void read_back(void)
{
    if (rank == 1)
        MPIX_Checkpoint_read("state", version, 0, 0, (MPI_Aint)sweep_bytes, copy);
}

static void check_read(void)
{
    if (rank == 1)
        check_stamps(copy);
}

static void check_checkpoint(void)
{
    read_back();
    check_read();
}

static void change_and_checkpoint(void)
{
    change_state();
    checkpoint();
}

static void restores(long count)
{
    for (; count--; read_back())
        untimed(change_and_checkpoint);
}

static void copies(long count)
{
    while (count--) {
        untimed(change_state);
        if (has_state())
            memcpy(copy, state, sweep_bytes);
    }
}

static void check_copy(void)
{
    if (rank == !!channel)
        check_stamps(copy);
}

static unsigned key_for_server(SSL *ssl, const char *name, unsigned char *key, unsigned room)
{
    CHECK(ssl && name && room >= KEY_BYTES);
    memset(key, 1, KEY_BYTES);
    return KEY_BYTES;
}

static unsigned key_for_client(SSL *ssl, const char *hint, char *name, unsigned name_room, unsigned char *key,
                               unsigned room)
{
    snprintf(name, name_room, "%s", hint ? hint : "bench");
    return key_for_server(ssl, name, key, room);
}

/* A test host has one interface beside loopback. */
static struct sockaddr_in own_address(void)
{
    struct sockaddr_in address = {0};
    struct ifaddrs *all;
    CHECK(!getifaddrs(&all));
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET && !(each->ifa_flags & IFF_LOOPBACK))
            memcpy(&address, each->ifa_addr, sizeof address);
    freeifaddrs(all);
    CHECK(address.sin_family);
    return address;
}

static int connect_ranks(void)
{
    struct sockaddr_in address = own_address();
    struct sockaddr *any = (struct sockaddr *)&address;
    int own = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!rank ||
          (!bind(own, any, sizeof address) && !listen(own, 1) && !getsockname(own, any, &(socklen_t){sizeof address})));
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 1, MPI_COMM_WORLD);
    if (!rank) {
        CHECK(!connect(own, any, sizeof address));
        return own;
    }
    int accepted = accept(own, NULL, NULL);
    close(own);
    return accepted;
}

static void open_channel(void)
{
    make_state();
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_psk_client_callback(context, key_for_client);
    SSL_CTX_set_psk_server_callback(context, key_for_server);
    SSL_CTX_set_read_ahead(context, 1);
    CHECK(SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"));
    CHECK((channel = SSL_new(context)) && SSL_set_fd(channel, connect_ranks()));
    CHECK((rank ? SSL_accept(channel) : SSL_connect(channel)) == 1);
    SSL_CTX_free(context);
}

static void close_channel(void)
{
    close(SSL_get_fd(channel));
    SSL_free(channel);
    channel = NULL;
    free_state();
}

static void transfers(long count)
{
    while (count--) {
        untimed(change_state);
        for (size_t at = 0, moved; at < sweep_bytes; at += moved)
            CHECK(rank ? SSL_read_ex(channel, copy + at, sweep_bytes - at, &moved)
                       : SSL_write_ex(channel, state + at, sweep_bytes - at, &moved));
    }
}

const struct row checkpoint_rows[] = {
    {"checkpoint", 0, checkpoints, check_checkpoint, open_window, close_window, NULL},
    {"checkpoint-sparse", 0, sparse_checkpoints, check_checkpoint, open_window, close_window, NULL},
    {"icheckpoint", 0, stalls, check_checkpoint, open_window, close_window, NULL},
    {"restore", 0, restores, check_read, open_window, close_window, NULL},
    {"floor-memcpy", 0, copies, check_copy, make_state, free_state, NULL},
    {"floor-tls", 0, transfers, check_copy, open_channel, close_channel, NULL},
    {0},
};
#else
const struct row checkpoint_rows[] = {{0}};
#endif
