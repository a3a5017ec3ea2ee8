/* The control socket, and the connections on it. */
#pragma once

#include "daemon/job/job.h"
#include "proto/stream.h"

struct hf_client {
    struct hf_sink sink;
    struct hf_list link;
    struct hf_stream *stream;
    pid_t pid;
    uint64_t job;     /* the one it is attached to, or 0 */
    bool is_launcher; /* on a private daemon's standard input */
};

/* Serves the launcher on standard input and output, and the control socket. */
bool hf_control_start_private(void);

/* Fails with errno. */
bool hf_control_listen(void);

struct hf_client *hf_client_open(int in, int out, pid_t pid);
void hf_client_refuse(struct hf_client *client, const char *format, ...) HF_PRINTF(2, 3);

/* Attaches the clients that were waiting for this job. */
void hf_clients_job_appeared(struct hf_job *job);

/* The requests that only a private daemon's launcher may make, and its leaving. */
void hf_private_request(struct hf_client *launcher, const Hf__Request *request);
void hf_private_launcher_left(void);
