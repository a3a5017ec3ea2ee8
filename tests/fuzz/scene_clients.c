/* The far ends of the connections to the daemon's control socket. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/control/control.h"
#include "daemon/main/private.h"
#include "tests/fuzz/scene.h"

enum { CONNECTIONS = 8, FIRST_OF_USER = 6, USER = 1000 };

static struct pollfd connections[CONNECTIONS];
static int inquiries[CONNECTIONS];

/* Returns the daemon's end. */
static int connect_pair(size_t index)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends))
        fuzz_stop();
    connections[index].fd = ends[0];
    return ends[1];
}

void fuzz_clients_start(bool with_launcher)
{
    for (size_t i = 0; i < CONNECTIONS; i++)
        connections[i] = (struct pollfd){.fd = inquiries[i] = -1, .events = POLLIN};
    if (!with_launcher)
        return;
    int fd = connect_pair(0);
    dup2(fd, STDIN_FILENO);
    dup2(fd, STDOUT_FILENO);
    close(fd);
    hf_private_start();
}

static void hang_up(size_t index)
{
    close(connections[index].fd);
    close(inquiries[index]);
    connections[index].fd = inquiries[index] = -1;
}

static void send_message(int fd, const void *message, bool with_file)
{
    int file = with_file ? memfd_create("part", 0) : -1;
    hf_unix_send_message(fd, message, &file, file >= 0);
    close(file);
}

void fuzz_clients_play(const Hf__ClientStep *step)
{
    size_t index = step->connection % CONNECTIONS;
    /* A private daemon has no control socket until it is set up. */
    if (connections[index].fd < 0 && !hf_daemon.self)
        return;
    if (connections[index].fd < 0) {
        int fd = connect_pair(index);
        hf_client_open(fd, fd, 0)->user->uid = index < FIRST_OF_USER ? 0 : USER;
    }
    switch (step->body_case) {
    case HF__CLIENT_STEP__BODY_REQUEST:
        send_message(connections[index].fd, step->request, step->with_file);
        break;
    case HF__CLIENT_STEP__BODY_RANK_REQUEST:
        send_message(connections[index].fd, step->rank_request, step->with_file);
        break;
    case HF__CLIENT_STEP__BODY_PMIX_REQUEST:
        send_message(connections[index].fd, step->pmix_request, step->with_file);
        break;
    case HF__CLIENT_STEP__BODY_INSPECTION:
        send_message(inquiries[index], step->inspection, step->with_file);
        break;
    case HF__CLIENT_STEP__BODY_FRAME:
        fuzz_send_bytes(connections[index].fd, step->frame, true);
        break;
    case HF__CLIENT_STEP__BODY_STREAM:
        fuzz_send_bytes(connections[index].fd, step->stream, false);
        break;
    default:
        hang_up(index);
    }
}

bool fuzz_clients_react(void)
{
    static struct hf_buffer replies;
    if (poll(connections, CONNECTIONS, 0) <= 0)
        return false;
    for (size_t i = 0; i < CONNECTIONS; i++) {
        struct hf_passed_fds passed = {0};
        if (connections[i].revents && hf_unix_receive(connections[i].fd, &replies, &passed) <= 0)
            hang_up(i);
        /* A welcome's last descriptor is a doorbell, or else the socket for inquiries. */
        if (passed.count > HF_FIRST_DOORBELL_FD && hf_unix_own_peer(passed.fds[passed.count - 1]) >= 0) {
            inquiries[i] = passed.fds[--passed.count];
            fcntl(inquiries[i], F_SETFL, O_NONBLOCK);
        }
        while (passed.count)
            close(passed.fds[--passed.count]);
        hf_buffer_consume(&replies, replies.size);
    }
    return true;
}
