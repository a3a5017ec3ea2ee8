#include "launcher/holdfast/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/wire/socket.h"

struct hf_connection *hf_connection_open(const char *path)
{
    struct hf_connection connection = {.fd = hf_unix_dial(path)};
    if (connection.fd < 0)
        return NULL;
    connection.path = hf_format("%s", path);
    return hf_duplicate(&connection, sizeof connection);
}

void hf_connection_close(struct hf_connection *connection)
{
    close(connection->fd);
    hf_buffer_clear(&connection->input);
    free(connection->path);
    free(connection);
}

void hf_connection_send(struct hf_connection *connection, const Hf__Request *request)
{
    if (!hf_unix_send_message(connection->fd, request, NULL, 0))
        shutdown(connection->fd, SHUT_WR);
}

static Hf__Reply *fail(struct hf_connection *connection, const char *problem, bool ended)
{
    connection->problem = problem;
    connection->ended = ended;
    return NULL;
}

Hf__Reply *hf_connection_receive(struct hf_connection *connection, int limit_ms)
{
    uint64_t deadline_ms = hf_now_ms() + (uint64_t)HF_MAX(limit_ms, 0);
    for (;;) {
        bool malformed;
        Hf__Reply *reply = hf_message_take(&connection->input, &hf__reply__descriptor, &malformed);
        if (reply)
            return reply;
        if (malformed)
            return fail(connection, "sent a malformed reply", true);
        uint64_t now_ms = hf_now_ms();
        int wait_ms = limit_ms == HF_NO_LIMIT ? -1 : (int)(HF_MAX(deadline_ms, now_ms) - now_ms);
        if (!poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, wait_ms))
            return fail(connection, "does not answer", false);
        ssize_t got = hf_unix_receive(connection->fd, &connection->input, NULL);
        if (!got || (got < 0 && errno != EAGAIN && errno != EINTR))
            return fail(connection, "closed the connection", true);
    }
}

static Hf__Reply *expect(struct hf_connection *connection, int limit_ms)
{
    Hf__Reply *reply = hf_connection_receive(connection, limit_ms);
    if (!reply)
        hf_die("the daemon at %s %s", connection->path, connection->problem);
    if (reply->body_case == HF__REPLY__BODY_REFUSAL)
        hf_die("%s", reply->refusal->reason);
    return reply;
}

Hf__Reply *hf_connection_ask(struct hf_connection *connection, const Hf__Request *request)
{
    hf_connection_send(connection, request);
    return expect(connection, HF_ANSWER_LIMIT_MS);
}
