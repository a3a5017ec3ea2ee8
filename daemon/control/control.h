/* The control socket, and the connections on it. */
#pragma once

#include "daemon/job/job.h"
#include "proto/loop/stream.h"

struct hf_client {
    struct hf_sink sink;
    struct hf_list link;
    struct hf_stream *stream;
    pid_t pid;
    Hf__Owner *user;
    uint64_t job;     /* the one it submitted or is attached to, or 0 */
    bool is_launcher; /* on a private daemon's standard input */

    /* The jobs whose end, output and events it is waiting for. */
    uint64_t awaited_job, logged_job, events_job;
    bool follows_events;

    /* The request being served, and one that is put off until its job's record arrives. */
    const Hf__Request *serving;
    Hf__Request *deferred;
    struct hf_timer *retry_timer;
    uint64_t deferred_until_ms;

    bool has_spoken, overrun;
    unsigned requests_this_tick;
    uint64_t stalled_ms;
};

/* For the requests that are not about jobs. daemon/main/ fills it in. */
struct hf_control_upcalls {
    /* Returns false for a request that it does not know. */
    bool (*serve)(struct hf_client *client, const Hf__Request *request);
    void (*client_left)(const struct hf_client *client);
    /* These are only for a private daemon's launcher. */
    void (*serve_launcher)(struct hf_client *launcher, const Hf__Request *request);
    void (*launcher_left)(void);
};

extern struct hf_control_upcalls hf_control_upcalls;

/* Fails with errno. */
bool hf_control_listen(void);

/* Serves the clients of one more listening socket. */
void hf_control_serve(int listener);

struct hf_client *hf_client_open(int in, int out, pid_t pid);
void hf_client_refuse(struct hf_client *client, const char *format, ...) HF_PRINTF(2, 3);

/* A client that has fallen too far behind gets nothing more, and is dropped at the next tick. */
void hf_client_send(struct hf_client *client, const Hf__Reply *reply);

/* Root, or the user that a daemon without root runs as. */
bool hf_client_is_administrator(const struct hf_client *client);

/* Whether it may signal the job, and see its command, environment, output, events, ranks, windows and checkpoints. */
bool hf_client_may_access(const struct hf_client *client, const struct hf_job *job);

/* For the request that is being served: the job, if the client may access it. Otherwise it returns NULL, and has
 * refused the request or will serve it again shortly. */
struct hf_job *hf_client_job(struct hf_client *client, uint64_t id);

struct hf_list *hf_clients_all(void);
void hf_clients_tick(void);

/* The requests about jobs. Returns false for any other. */
bool hf_serve_job_request(struct hf_client *client, const Hf__Request *request);

/* Notifications for the clients that wait for them. */
void hf_clients_job_appeared(struct hf_job *job);
void hf_clients_job_finished(struct hf_job *job);
bool hf_clients_follow(const struct hf_job *job);
void hf_clients_log(const struct hf_job *job, const Hf__Reply *reply);
void hf_clients_event(const Hf__Event *event, uid_t reader);
