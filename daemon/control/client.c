/* Clients' connections: who they are, what they may touch, and their limits. The only credential is SO_PEERCRED. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/resources.h"
#include "daemon/control/control.h"
#include "daemon/protocol/directory.h"
#include "daemon/protocol/rounds.h"
#include "daemon/ranks/rank.h"
#include "daemon/ranks/rlimits.h"
#include "daemon/stdio/sink.h"
#include "proto/wire/utf8.h"
#include "proto/wire/version.h"
#include "rank.pb-c.h"

enum {
    ACCEPT_PAUSE_MS = 100,
    ACCEPT_BATCH = 64,
    COMPLAINT_EVERY_MS = 60 * 1000,
    /* The most connections from one user other than root. A user also gets at most a quarter of the descriptors. */
    CONNECTION_LIMIT = 1024,
    /* How long a client may take to send its first request, or to finish one that it has begun. */
    STALL_LIMIT_MS = 10 * 1000,
    UNSENT_LIMIT = 32 * HF_MIB,
    /* After this many requests, a client is not read until the next tick. Standard input and acknowledgements of output
     * do not count. */
    REQUESTS_PER_TICK = 100,
    /* How long to wait for an unknown job's record, since a client can learn the id before this daemon has the
     * record. */
    JOB_WAIT_MS = 500,
    JOB_RETRY_MS = 5,
    QUEUE_RETRY_MS = 100,
};

struct hf_control_upcalls hf_control_upcalls;

static struct hf_list clients = HF_LIST_INIT(clients);
static int *listeners;
static size_t listener_count;

struct hf_list *hf_clients_all(void)
{
    return &clients;
}

void hf_client_send(struct hf_client *client, const Hf__Reply *reply)
{
    /* Cut off a client with too many unread replies, unless it is attached to a job. Such a client may be suspended for
     * any length of time, and flow control at the ranks already bounds its backlog. */
    client->overrun |= !client->job && hf_stream_unsent(client->stream) > hf_memory_bound(UNSENT_LIMIT);
    if (client->overrun)
        return;
    Hf__Reply *repaired = hf_message_to_utf8(reply);
    hf_stream_send(client->stream, repaired ? repaired : reply);
    hf_message_free(repaired);
}

void hf_client_refuse(struct hf_client *client, const char *format, ...)
{
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    hf_client_send(client, HF_REPLY(REFUSAL, .refusal = HF_MESSAGE(Refusal, refusal, .reason = reason)));
}

static void send_to_client(struct hf_sink *sink, const Hf__Reply *reply)
{
    hf_client_send((struct hf_client *)sink, reply);
}

bool hf_client_is_administrator(const struct hf_client *client)
{
    return client->user->uid == geteuid();
}

bool hf_client_may_access_all(const struct hf_client *client)
{
    /* Root may access every job. So may the user who runs a private daemon, since the job's owner may have a different
     * uid on each host. */
    return hf_client_is_administrator(client) && (!geteuid() || !hf_daemon.is_standing);
}

bool hf_client_may_access(const struct hf_client *client, const struct hf_job *job)
{
    return client->user->uid == job->owner->uid || hf_client_may_access_all(client);
}

static bool serves(const struct hf_client *client)
{
    return hf_client_is_administrator(client) || (hf_daemon.is_standing && !geteuid());
}

static void refuse_stranger(struct hf_client *client)
{
    hf_client_refuse(client, "this daemon serves only user %u", geteuid());
}

static void forget(struct hf_client *client)
{
    struct hf_job *job = hf_job_find(client->job);
    if (job)
        hf_sink_detach(job, &client->sink);
    hf_client_leave_queue(client);
    hf_timer_stop(&client->retry_timer);
    hf_message_free(client->deferred);
    hf_message_free(client->user);
    hf_control_upcalls.client_left(client);
    hf_list_remove(&client->link);
    free(client);
}

static void become_rank(struct hf_client *client, const Hf__RankHello *hello)
{
    const struct hf_job *job = hf_job_find(hello->job);
    const char *refusal = job && client->user->uid && !hf_client_may_access(client, job)
                              ? "the job belongs to another user"
                              : hf_rank_connect(client->stream, client->pid, hello);
    if (refusal)
        hf_stream_send(client->stream, HF_NOTICE(REFUSAL, .refusal = (char *)refusal));
    else
        forget(client);
}

static void serve(struct hf_client *client, const Hf__Request *request)
{
    client->serving = request;
    if (hf_serve_from_database(client, request) || hf_serve_job_request(client, request) ||
        hf_control_upcalls.serve(client, request))
        return;
    if (client->is_launcher)
        hf_control_upcalls.serve_launcher(client, request);
    else
        hf_client_refuse(client, "this daemon does not serve that request");
}

static void serve_deferred(void *data)
{
    struct hf_client *client = data;
    serve(client, client->deferred);
    if (client->retry_timer)
        return;
    hf_message_free(client->deferred);
    client->deferred = NULL;
    hf_stream_resume(client->stream);
}

void hf_client_defer(struct hf_client *client, bool is_brief)
{
    if (!client->deferred) {
        client->deferred = hf_message_copy(client->serving);
        client->deferred_until_ms = hf_now_ms() + JOB_WAIT_MS;
    }
    /* During a long wait the socket is still read, to notice if the client leaves. */
    if (is_brief)
        hf_stream_pause(client->stream);
    hf_timer_start(&client->retry_timer, is_brief ? JOB_RETRY_MS : QUEUE_RETRY_MS, serve_deferred, client);
}

struct hf_job *hf_client_job(struct hf_client *client, uint64_t id)
{
    struct hf_job *job = hf_job_find(id);
    const Hf__Listing *listing = hf_job_listing(id);
    if ((job || listing) && client->user->uid != (job ? job->owner->uid : hf_listing_owner(listing)) &&
        !hf_client_may_access_all(client)) {
        hf_client_refuse(client, "permission denied: job %" PRIx64 " belongs to another user", id);
        return NULL;
    }
    if (job && !job->replica->catching_up)
        return job;
    if (!hf_daemon.cluster) {
        hf_client_refuse(client, "this daemon has not been set up yet");
        return NULL;
    }
    bool runs = hf_daemon.cluster->standing == HF_RUNNING;
    if (runs && listing)
        hf_directory_join(hf_daemon_cluster(), id);
    bool learning = runs && (listing || !hf_rounds_have_informed(hf_daemon.cluster->whole));
    if (job || learning || !client->deferred || hf_now_ms() < client->deferred_until_ms)
        hf_client_defer(client, true);
    else if (listing)
        hf_client_refuse(client, "this node is cut off from its cluster, and has no part in job %" PRIx64, id);
    else
        hf_client_refuse(client, "there is no job %" PRIx64, id);
    return NULL;
}

static void on_request(void *owner, const void *message)
{
    struct hf_client *client = owner;
    const Hf__Request *request = message;
    Hf__Request__BodyCase kind = request->body_case;
    /* Drop a request that arrives while an earlier one is pending. The socket is not read during that time, so such a
     * request can only be left over from a connection that is closing. */
    if (client->deferred || client->awaits_answer)
        return;
    if (request->version != HF_CONTROL_VERSION) {
        if (!client->has_spoken)
            hf_log("refused a client of user %u that speaks version %u", client->user->uid, request->version);
        hf_client_refuse(client, "the client speaks version %u of the control protocol, and the daemon version %d",
                         request->version, HF_CONTROL_VERSION);
    } else if (kind == HF__REQUEST__BODY_RANK_HELLO && !client->is_launcher && !client->has_spoken) {
        client->has_spoken = true;
        become_rank(client, request->rank_hello);
        return;
    } else if (serves(client)) {
        serve(client, request);
    } else {
        refuse_stranger(client);
    }
    client->has_spoken = true;
    client->stalled_ms = 0;
    for (int fd; (fd = hf_stream_take_fd(client->stream)) >= 0;)
        close(fd);
    if (kind != HF__REQUEST__BODY_OUTPUT_TAKEN && kind != HF__REQUEST__BODY_INPUT &&
        ++client->requests_this_tick >= REQUESTS_PER_TICK)
        hf_stream_pause(client->stream);
}

static void drop(struct hf_client *client)
{
    bool was_launcher = client->is_launcher;
    hf_stream_close(client->stream);
    forget(client);
    if (was_launcher)
        hf_control_upcalls.launcher_left();
}

static void drop_for(struct hf_client *client, const char *verb, const char *what)
{
    hf_log("dropped a client of user %u, process %d, that %s %s", client->user->uid, client->pid, verb, what);
    drop(client);
}

static void on_ended(void *client, const char *problem)
{
    if (problem == hf_stream_no_memory)
        hf_client_refuse(client, "the daemon has no memory for so large a request");
    if (problem)
        drop_for(client, "sent", problem);
    else
        drop(client);
}

void hf_clients_tick(void)
{
    HF_LIST_EACH (client, &clients, struct hf_client, link) {
        bool owes_bytes = !client->has_spoken || hf_stream_undelivered(client->stream);
        if (owes_bytes && !client->job && !client->is_launcher && !client->deferred && !client->awaits_answer &&
            hf_daemon.cluster->standing != HF_PAUSED)
            client->stalled_ms += hf_cluster_tick_ms(hf_daemon.cluster);
        client->requests_this_tick = 0;
        if (client->overrun)
            drop_for(client, "stalled", "and does not read its replies");
        else if (client->stalled_ms > STALL_LIMIT_MS)
            drop_for(client, "stalled", "before the end of a request");
        else if (!client->deferred && !client->awaits_answer)
            hf_stream_resume(client->stream);
    }
}

static const struct hf_stream_handler handler = {&hf__request__descriptor, on_request, on_ended};
static const struct hf_sink client_sink = {.send = send_to_client, .is_client = true};

/* Adds a client for `user` on the given descriptors, or returns NULL. Takes ownership of `user`. */
static struct hf_client *open_as(int in, int out, pid_t pid, Hf__Owner *user)
{
    struct hf_client *client = hf_allocate(sizeof *client);
    *client = (struct hf_client){.sink = client_sink, .pid = pid, .user = user};
    if (!(client->stream = hf_stream_open(hf_daemon.loop, in, out, &handler, client))) {
        hf_message_free(user);
        free(client);
        return NULL;
    }
    /* Read the client's resource limits now, before its pid can be reused by another process. */
    hf_rlimits_read(pid, user);
    hf_list_append(&clients, &client->link);
    return client;
}

struct hf_client *hf_client_open(int in, int out, pid_t pid)
{
    return open_as(in, out, pid, hf_message_copy(HF_MESSAGE(Owner, owner, .uid = geteuid(), .gid = getegid())));
}

/* Returns the peer's user and groups. The groups come from the kernel, since a directory service such as LDAP could
 * block. */
static Hf__Owner *user_of(int fd, const struct ucred *peer)
{
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = hf_allocate(size);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size))
        size = 0;
    Hf__Owner *user = hf_message_copy(HF_MESSAGE(Owner, owner, .uid = peer->uid, .gid = peer->gid,
                                                 .n_groups = size / sizeof *groups, .groups = groups));
    free(groups);
    return user;
}

static bool has_too_many(uid_t uid)
{
    size_t count = 0;
    HF_LIST_EACH (client, &clients, struct hf_client, link)
        count += client->user->uid == uid;
    return count > HF_MIN(hf_memory_bound(CONNECTION_LIMIT), hf_descriptor_limit() / 4);
}

static void refuse_for_descriptors(struct hf_client *client)
{
    /* Log the reason as well as sending it, since the client may be a rank, which cannot decode the refusal: a rank
     * expects a Notice message, not a Reply. */
    static uint64_t quiet_until_ms;
    if (hf_now_ms() >= quiet_until_ms) {
        hf_log("refuses connections: too many open files for its limit of %zu", hf_descriptor_limit());
        quiet_until_ms = hf_now_ms() + COMPLAINT_EVERY_MS;
    }
    hf_client_refuse(client, "the daemon has too many open files");
}

static void admit(int fd)
{
    struct ucred peer;
    struct hf_client *client = NULL;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        !(client = open_as(fd, fd, peer.pid, user_of(fd, &peer)))) {
        close(fd);
        return;
    }
    /* Root may connect to a user's daemon: a wrapper script can start a rank as root. */
    bool trusted = !peer.uid || hf_client_is_administrator(client);
    if (!trusted && !serves(client))
        refuse_stranger(client);
    else if (!trusted && has_too_many(peer.uid))
        hf_client_refuse(client, "user %u has too many connections to this daemon", peer.uid);
    else if (!hf_descriptor_fits(fd, trusted ? HF_FOR_ADMINISTRATORS : HF_FOR_USERS))
        refuse_for_descriptors(client);
    else
        return;
    drop(client);
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(void *poll)
{
    uv_poll_start(poll, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    int fd = 0, listener;
    uv_fileno((uv_handle_t *)poll, &listener);
    for (int i = 0; i < ACCEPT_BATCH && (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0; i++)
        admit(fd);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        uv_poll_stop(poll);
        hf_timer_start((struct hf_timer **)&poll->data, ACCEPT_PAUSE_MS, resume_accepting, poll);
    }
}

static void serve_listener(int listener)
{
    uv_poll_t *poll = hf_allocate(sizeof *poll);
    poll->data = NULL; /* holds the timer while accepting is paused */
    uv_poll_init(hf_daemon.loop, poll, listener);
    resume_accepting(poll);
}

void hf_control_serve(int listener)
{
    serve_listener(*HF_APPEND(listeners, listener_count) = listener);
}

bool hf_control_listen(void)
{
    int fd = hf_unix_listen(hf_daemon.socket_path);
    if (fd >= 0)
        hf_control_serve(fd);
    return fd >= 0;
}

void hf_control_serialize(struct hf_archive *archive)
{
    HF_ARCHIVE_ARRAY (archive, fd, listeners, listener_count) {
        hf_archive_fd(archive, "fd", fd);
        if (hf_archive_resumes(archive))
            serve_listener(*fd);
    }
    HF_ARCHIVE_LIST (archive, client, clients, struct hf_client, link) {
        client->sink = client_sink;
        HF_ARCHIVE(archive, client->pid, client->job, client->awaited_job, client->logged_job, client->events_job,
                   client->follows_events, client->snapshot_job, client->earlier_attempts, client->snapshot_purpose);
        HF_ARCHIVE(archive, client->deferred_until_ms, client->is_queued, client->awaits_disk, client->upgraded_node,
                   client->upgrade, client->has_spoken, client->overrun, client->stalled_ms);
        HF_ARCHIVE_MESSAGE(archive, client->user, owner);
        HF_ARCHIVE_MESSAGE(archive, client->deferred, request);
        hf_timer_serialize(archive, "retry", &client->retry_timer, serve_deferred, client);
        hf_stream_serialize(archive, &client->stream, hf_daemon.loop, &handler, client);
        hf_sink_serialize_use(archive, client->job, &client->sink);
    }
}
