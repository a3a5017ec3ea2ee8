/* The control socket, and the connections on it. */
#pragma once

#include "daemon/admission/submission.h"
#include "daemon/database/entries.h"
#include "daemon/job/job.h"
#include "proto/loop/stream.h"
#include "proto/wire/archive.h"

struct hf_client {
    struct hf_sink sink;
    struct hf_list link;
    struct hf_stream *stream;
    pid_t pid;
    Hf__Owner *user;
    uint64_t job;     /* the job that the client submitted or is attached to, or 0 */
    bool is_launcher; /* the client started this private daemon, and talks over the daemon's stdin */

    /* The jobs whose end the client waits for (`holdfast wait`), whose output it follows (`logs --follow`), and whose
     * events it lists (`events`). Each is 0 if the client has named no such job. */
    uint64_t awaited_job, logged_job, events_job;
    bool follows_events;

    /* The job whose snapshot the client waits for, or 0; what that is for; and how many had been begun before. */
    uint64_t snapshot_job, earlier_attempts;
    Hf__SnapshotPurpose snapshot_purpose;

    /* `serving` is the request being served. If its job's record has not reached this daemon yet, the request is copied
     * to `deferred` and retried later. */
    const Hf__Request *serving;
    Hf__Request *deferred;
    struct hf_timer *retry_timer;
    uint64_t deferred_until_ms;
    bool awaits_answer; /* its request waits for another daemon; no further request is read meanwhile */

    bool is_queued;       /* it is attached to `job`, which has not started */
    uint64_t awaits_disk; /* the ticket of the write that puts `job` in the queue, until that is answered; or 0 */

    uint64_t upgraded_node, upgrade; /* the daemon whose upgrade it waits for, or 0, and the number of its request */
    bool has_spoken, overrun;
    unsigned requests_this_tick;
    uint64_t stalled_ms;
};

/* Callbacks, set by daemon/main/, for the requests that are not about jobs. */
struct hf_control_upcalls {
    /* Returns false for a request that it does not know. */
    bool (*serve)(struct hf_client *client, const Hf__Request *request);
    void (*client_left)(const struct hf_client *client);
    /* The next two are called only for a private daemon's launcher. */
    void (*serve_launcher)(struct hf_client *launcher, const Hf__Request *request);
    void (*launcher_left)(void);
};

extern struct hf_control_upcalls hf_control_upcalls;

/* Starts serving the control socket at hf_daemon.socket_path. On failure, returns false and sets errno. */
bool hf_control_listen(void);

/* Accepts clients on the listening socket `listener` too. Sockets that are already served stay open. */
void hf_control_serve(int listener);

struct hf_client *hf_client_open(int in, int out, pid_t pid);
void hf_client_refuse(struct hf_client *client, const char *format, ...) HF_PRINTF(2, 3);

/* Sends a reply. A client with too many unread replies gets no more, and is dropped at the next tick. */
void hf_client_send(struct hf_client *client, const Hf__Reply *reply);

/* Whether the client has the daemon's own user id, which is root's if the daemon runs as root. */
bool hf_client_is_administrator(const struct hf_client *client);

/* Whether the client may signal the job, and see its command, environment, output, events, ranks, windows and
 * checkpoints. */
bool hf_client_may_access(const struct hf_client *client, const struct hf_job *job);
bool hf_client_may_access_all(const struct hf_client *client);

/* Looks up a job for the request being served, and joins the job's scope if this daemon lacks its record. Returns NULL
 * if the job is unknown or the client may not access it. The caller then sends no reply: this function has either
 * refused the request, or arranged to retry it because the record may be on its way. */
struct hf_job *hf_client_job(struct hf_client *client, uint64_t id);

/* Serves the present request again shortly. `is_brief` says that what it waits for is already under way. */
void hf_client_defer(struct hf_client *client, bool is_brief);

struct hf_list *hf_clients_all(void);
void hf_clients_tick(void);

/* Connects a submission to the client that made it. */
extern const struct hf_submitter hf_client_submitter;
/* Serves a request about a job. Returns false for any other request. */
bool hf_serve_job_request(struct hf_client *client, const Hf__Request *request);

/* These pass a job's start, end, output and events to the clients that wait for them. */
void hf_clients_job_appeared(struct hf_job *job);
void hf_clients_job_finished(struct hf_job *job);
bool hf_clients_follow(const struct hf_job *job);
void hf_clients_log(const struct hf_job *job, const Hf__Reply *reply);
void hf_clients_event(const Hf__Event *event, uid_t reader);

/* Asks for a snapshot of the job. The other two answer the clients that have asked, when one ends and when the job
 * does. */
void hf_client_ask_for_snapshot(struct hf_client *client, const struct hf_job *job, Hf__SnapshotWanted *wanted);
void hf_clients_snapshot_ended(const struct hf_job *job, const char *problem, bool was_restore);
void hf_clients_end_snapshots(const struct hf_job *job);

/* Serves a request about a job that is in the queue or the history, and has no record. Returns false for any other. */
bool hf_serve_from_database(struct hf_client *client, const Hf__Request *request);

/* These answer the clients that wait for a change of the job database, or for that to be on disk. */
void hf_clients_entry_changed(const Hf__Entry *entry, uint64_t from);
void hf_clients_entries_settled(void);

void hf_client_leave_queue(const struct hf_client *client);

/* Load it after the jobs. */
void hf_control_serialize(struct hf_archive *archive);
