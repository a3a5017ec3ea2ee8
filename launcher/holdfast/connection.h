/* A connection to a daemon. Every wait on it has a timeout, unless the caller passes HF_NO_LIMIT. */
#pragma once

#include "launcher/holdfast/holdfast.h"

/* HF_ANSWER_LIMIT_MS is the usual timeout for a reply. It is longer than a daemon needs to answer any query. */
enum { HF_ANSWER_LIMIT_MS = 10000, HF_NO_LIMIT = -1 };

struct hf_connection {
    int fd;
    char *path;
    struct hf_buffer input;
    const char *problem; /* why hf_connection_receive last returned NULL */
    bool ended;
};

/* Connects to the daemon's socket at `path`. On failure, returns NULL and sets errno. */
struct hf_connection *hf_connection_open(const char *path);
void hf_connection_close(struct hf_connection *connection);

/* Sends a request. A failure to send is reported by the next hf_connection_receive. */
void hf_connection_send(struct hf_connection *connection, const Hf__Request *request);

/* Returns the next reply, which the caller frees. Returns NULL and sets `problem` if no reply comes within `limit_ms`,
 * or if the connection has ended. */
Hf__Reply *hf_connection_receive(struct hf_connection *connection, int limit_ms);

/* Sends the request and returns the reply. Exits with an error message if the daemon does not reply, or refuses. */
Hf__Reply *hf_connection_ask(struct hf_connection *connection, const Hf__Request *request);
