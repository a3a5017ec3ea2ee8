/* A connection to a daemon. Every wait on it has a timeout, unless the caller passes HF_NO_LIMIT. */
#pragma once

#include "launcher/holdfast/holdfast.h"

/* HF_ANSWER_LIMIT_MS is longer than a daemon needs for any query. */
enum { HF_ANSWER_LIMIT_MS = 10000, HF_NO_LIMIT = -1 };

struct hf_connection {
    int fd;
    char *path;
    struct hf_buffer input;
    const char *problem; /* why the last call gave no reply */
    bool ended;
};

/* Fails with errno. */
struct hf_connection *hf_connection_open(const char *path);
void hf_connection_close(struct hf_connection *connection);

/* A failure to send is reported by the next hf_connection_receive. */
void hf_connection_send(struct hf_connection *connection, const Hf__Request *request);

/* The caller frees the reply. */
Hf__Reply *hf_connection_receive(struct hf_connection *connection, int limit_ms);

/* Sends the request and returns the reply. Exits, saying why, if there is none or it is a refusal. */
Hf__Reply *hf_connection_ask(struct hf_connection *connection, const Hf__Request *request);
