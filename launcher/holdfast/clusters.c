#include "launcher/holdfast/clusters.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/holdfast/commands.h"
#include "launcher/holdfast/job_log.h"
#include "proto/base/map.h"
#include "proto/cli/system.h"
#include "proto/wire/socket.h"
#include "proto/wire/utf8.h"

enum {
    PRIVATE_PATIENCE_MS = 2000,
    /* Once a private daemon of the job that the user named has answered, the others get only this much longer. */
    SPARE_PATIENCE_MS = 100,
    RESTART_PATIENCE_MS = 10000,
    RETRY_MS = 50,
    LISTENING_FLAG = 1 << 16,
    JOBS_NAMED = 8,
    ID_DIGITS = 12,
};

static Hf__Query overview = HF__QUERY__INIT;

#define OVERVIEW HF_REQUEST(QUERY, .query = &overview)

struct id_text {
    char text[20];
};

static struct id_text id_of(const Hf__JobInfo *job)
{
    struct id_text id;
    snprintf(id.text, sizeof id.text, "%" PRIx64, job->id);
    return id;
}

static bool is_report(const Hf__Reply *reply)
{
    return reply->body_case == HF__REPLY__BODY_REPORT && reply->report->cluster;
}

static struct hf_clusters ask_one(struct hf_connection *connection)
{
    Hf__Reply *reply = hf_connection_ask(connection, OVERVIEW);
    if (!is_report(reply))
        hf_die("the daemon at %s gave an answer that this version cannot read", connection->path);
    struct hf_cluster cluster = {.connection = connection, .reply = reply, .overview = reply->report};
    return (struct hf_clusters){.all = hf_duplicate(&cluster, sizeof cluster), .count = 1};
}

/* Connects to the daemon at `path`, or returns NULL if that fails or the daemon is another user's. Anyone can listen
 * under any abstract socket name, so the owner is checked with SO_PEERCRED. */
static struct hf_connection *open_own(const char *path)
{
    struct hf_connection *connection = hf_connection_open(path);
    struct ucred peer;
    if (connection && (getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
                       peer.uid != getuid())) {
        hf_connection_close(connection);
        return NULL;
    }
    return connection;
}

static struct hf_connection **call_private_daemons(size_t *count)
{
    struct hf_connection **connections = NULL;
    char line[256], path[128], prefix[32];
    unsigned flags;
    snprintf(prefix, sizeof prefix, "@holdfast.%u.", getuid());
    FILE *sockets = fopen("/proc/net/unix", "re");
    while (sockets && fgets(line, sizeof line, sockets)) {
        if (sscanf(line, "%*s %*s %*s %x %*s %*s %*s %127s", &flags, path) != 2 || !(flags & LISTENING_FLAG) ||
            strncmp(path, prefix, strlen(prefix)))
            continue;
        struct hf_connection *connection = open_own(path);
        if (!connection)
            continue;
        hf_connection_send(connection, OVERVIEW);
        *HF_APPEND(connections, *count) = connection;
    }
    if (sockets)
        fclose(sockets);
    return connections;
}

static void close_cluster(struct hf_cluster *cluster)
{
    hf_connection_close(cluster->connection);
    for (size_t i = 0; i < cluster->spare_count; i++)
        hf_connection_close(cluster->spares[i]);
    hf_message_free(cluster->reply);
}

/* Whether the daemon that reported `one` is more up to date than the one that reported `other`. They can differ because
 * a daemon that was cut off or frozen has stale tables. */
static bool knows_more(const Hf__ClusterInfo *one, const Hf__ClusterInfo *other)
{
    if (one->view != other->view)
        return one->view > other->view;
    return one->state == HF__CLUSTER_INFO__STATE__RUNNING && other->state != one->state;
}

/* Adds a private daemon's reply to `clusters`. If several daemons of one cluster reply, only the most up-to-date reply
 * is kept, and up to HF_SPARE_LIMIT of the other connections stay open as spares. */
static void add_private(struct hf_clusters *clusters, struct hf_cluster added)
{
    size_t at = 0;
    while (at < clusters->count && strcmp(clusters->all[at].overview->cluster->name, added.overview->cluster->name))
        at++;
    if (at == clusters->count) {
        *HF_APPEND(clusters->all, clusters->count) = added;
        return;
    }
    struct hf_cluster *kept = &clusters->all[at];
    if (knows_more(added.overview->cluster, kept->overview->cluster)) {
        struct hf_cluster displaced = {.connection = kept->connection, .reply = kept->reply};
        kept->connection = added.connection;
        kept->reply = added.reply;
        kept->overview = added.overview;
        added = displaced;
    }
    hf_message_free(added.reply);
    if (kept->spare_count < HF_SPARE_LIMIT)
        kept->spares[kept->spare_count++] = added.connection;
    else
        hf_connection_close(added.connection);
}

/* Reads a private daemon's reply, if it has arrived, and adds it to `clusters`. Returns false if the caller must go on
 * waiting for this daemon. */
static bool hear(struct hf_clusters *clusters, struct hf_connection *connection)
{
    Hf__Reply *reply = hf_connection_receive(connection, 0);
    if (!reply && !connection->ended)
        return false;
    /* A private daemon that reports no job is just starting or just ending, and is skipped. */
    if (reply && is_report(reply) && reply->report->n_jobs)
        add_private(clusters, (struct hf_cluster){.connection = connection, .reply = reply, .overview = reply->report});
    else
        close_cluster(&(struct hf_cluster){.connection = connection, .reply = reply});
    return true;
}

static bool has_running_cluster(const struct hf_clusters *clusters, const char *name)
{
    for (size_t i = 0; name && i < clusters->count; i++) {
        const Hf__ClusterInfo *cluster = clusters->all[i].overview->cluster;
        if (!strcmp(cluster->name, name) && cluster->state == HF__CLUSTER_INFO__STATE__RUNNING)
            return true;
    }
    return false;
}

static int compare_ages(const void *one, const void *other)
{
    const Hf__JobInfo *a = ((const struct hf_cluster *)one)->overview->jobs[0],
                      *b = ((const struct hf_cluster *)other)->overview->jobs[0];
    return a->started_ms != b->started_ms ? (a->started_ms > b->started_ms ? 1 : -1)
                                          : (a->id > b->id) - (a->id < b->id);
}

/* Finds the user's private clusters by querying all of the user's private daemons on this host. If `wanted` is a job's
 * full id, the search ends soon after one of that job's daemons has answered. */
static struct hf_clusters find_private(const char *wanted)
{
    struct hf_clusters clusters = {.are_private = true};
    size_t count = 0;
    struct hf_connection **connections = call_private_daemons(&count);
    struct pollfd *fds = hf_reallocate(NULL, count, sizeof *fds);
    uint64_t deadline_ms = hf_now_ms() + PRIVATE_PATIENCE_MS;
    for (uint64_t now_ms; count && (now_ms = hf_now_ms()) < deadline_ms;) {
        for (size_t i = 0; i < count; i++)
            fds[i] = (struct pollfd){connections[i]->fd, POLLIN, 0};
        poll(fds, count, (int)(deadline_ms - now_ms));
        for (size_t i = count; i--;)
            if (fds[i].revents && hear(&clusters, connections[i]))
                connections[i] = connections[--count];
        if (has_running_cluster(&clusters, wanted))
            deadline_ms = HF_MIN(deadline_ms, hf_now_ms() + SPARE_PATIENCE_MS);
    }
    clusters.silent_count = count;
    while (count)
        hf_connection_close(connections[--count]);
    free(connections);
    free(fds);
    if (clusters.count)
        qsort(clusters.all, clusters.count, sizeof *clusters.all, compare_ages);
    return clusters;
}

static const char *named_socket(void)
{
    const char *path = hf_has_option(HF_OPTION_SOCKET) ? hf_arguments.socket : getenv("HOLDFAST_SOCKET");
    return path && *path && !hf_has_option(HF_OPTION_PRIVATE) ? path : NULL;
}

static struct hf_job best_match(const struct hf_clusters *clusters, const char *name);

static struct hf_clusters find(const char *wanted)
{
    if (hf_has_option(HF_OPTION_PRIVATE))
        return find_private(wanted);
    const char *path = named_socket() ? named_socket() : HF_SYSTEM_SOCKET;
    struct hf_connection *connection = hf_connection_open(path);
    if (connection)
        return ask_one(connection);
    if (named_socket() || (errno != ENOENT && errno != ECONNREFUSED))
        hf_die("cannot reach the daemon at %s: %s", path, errno == EAGAIN ? "it accepts no more" : strerror(errno));
    const char *sign = hf_system_cluster_sign();
    struct hf_clusters own = !sign || wanted ? find_private(wanted) : (struct hf_clusters){0};
    /* It is an error if this machine is set up for a standing cluster whose daemon is not running, unless `wanted`
     * names one of the user's private jobs, which do not need that daemon. */
    if (sign && !best_match(&own, wanted).info)
        hf_die("this machine has a standing cluster (%s), but its daemon at %s is not running; start holdfastd, ask on "
               "another node, set HOLDFAST_SOCKET if it listens elsewhere, or give --private for your private jobs",
               sign, path);
    return own;
}

struct hf_connection *hf_standing_connection(void)
{
    const char *path = named_socket() ? named_socket() : HF_SYSTEM_SOCKET;
    struct hf_connection *connection = hf_connection_open(path);
    if (!connection)
        hf_die("this needs a standing cluster; cannot reach the daemon at %s: %s", path, strerror(errno));
    return connection;
}

struct hf_clusters hf_clusters_find(enum hf_job_choice choice)
{
    overview.without_finished = choice == HF_UNFINISHED_JOBS;
    return find(NULL);
}

void hf_clusters_warn_of_silence(const struct hf_clusters *clusters)
{
    if (clusters->silent_count)
        hf_warn("%zu of your private daemons did not answer", clusters->silent_count);
}

static struct hf_clusters require(const char *wanted)
{
    struct hf_clusters clusters = find(wanted);
    if (clusters.count)
        return clusters;
    hf_clusters_warn_of_silence(&clusters);
    if (hf_has_option(HF_OPTION_PRIVATE))
        hf_die("you have no job with private daemons on this host");
    hf_die(
        "%s%s%sno daemon was found: HOLDFAST_SOCKET is not set, none listens at %s, and you have no job on this host",
        wanted ? "there is no job " : "", wanted ? wanted : "", wanted ? ", since " : "", HF_SYSTEM_SOCKET);
}

struct hf_clusters hf_clusters_require(enum hf_job_choice choice)
{
    overview.without_finished = choice == HF_UNFINISHED_JOBS;
    return require(NULL);
}

/* Returns the user's name, or else the uid as text. Names are cached, since getpwuid may ask a slow directory
 * service. */
static const char *name_of_user(uid_t uid)
{
    static struct hf_map names;
    if (!hf_map_get(&names, uid)) {
        const struct passwd *entry = getpwuid(uid);
        hf_map_put(&names, uid, entry ? hf_format("%s", entry->pw_name) : hf_format("%u", uid));
    }
    return hf_map_get(&names, uid);
}

void hf_job_name_user(Hf__JobInfo *job)
{
    if (job->user == protobuf_c_empty_string)
        job->user = hf_format("%s", name_of_user(job->uid));
}

void hf_clusters_name_users(const struct hf_clusters *clusters)
{
    for (size_t i = 0; i < clusters->count; i++)
        for (size_t k = 0; k < clusters->all[i].overview->n_jobs; k++)
            hf_job_name_user(clusters->all[i].overview->jobs[k]);
}

static bool is_member(struct hf_connection *connection)
{
    hf_connection_send(connection, OVERVIEW);
    Hf__Reply *reply = hf_connection_receive(connection, HF_ANSWER_LIMIT_MS);
    bool running = reply && is_report(reply) && reply->report->cluster->state == HF__CLUSTER_INFO__STATE__RUNNING;
    hf_message_free(reply);
    return running;
}

bool hf_cluster_reconnect(struct hf_cluster *cluster)
{
    for (uint64_t until_ms = hf_now_ms() + RESTART_PATIENCE_MS; hf_now_ms() < until_ms; poll(NULL, 0, RETRY_MS)) {
        struct hf_connection *connection = hf_connection_open(cluster->connection->path);
        if (connection && is_member(connection)) {
            hf_connection_close(cluster->connection);
            cluster->connection = connection;
            return true;
        }
        if (connection)
            hf_connection_close(connection);
    }
    return false;
}

void hf_clusters_close(struct hf_clusters *clusters)
{
    for (size_t i = 0; i < clusters->count; i++)
        close_cluster(&clusters->all[i]);
    free(clusters->all);
}

/* How well `name` matches the job: higher is better, and 0 is no match. */
static int closeness(const Hf__JobInfo *job, const char *name)
{
    int running = job->state != HF__JOB_INFO__STATE__FINISHED;
    if (!name)
        return running && job->uid == getuid();
    if (!strcasecmp(id_of(job).text, name))
        return 5;
    /* The daemon sends job names as valid UTF-8, so convert `name` likewise before comparing. */
    char *as_sent = hf_text_to_utf8(name);
    bool same_name = *name && !strcmp(job->name, as_sent);
    free(as_sent);
    if (same_name)
        return 3 + running;
    return *name && !strncasecmp(id_of(job).text, name, strlen(name));
}

static struct hf_job best_match(const struct hf_clusters *clusters, const char *name)
{
    struct hf_job found = {0};
    struct hf_buffer rivals = {0};
    int best = 1, count = 0;
    for (struct hf_cluster *cluster = clusters->all; cluster && cluster < clusters->all + clusters->count; cluster++) {
        for (size_t i = 0; i < cluster->overview->n_jobs; i++) {
            const Hf__JobInfo *job = cluster->overview->jobs[i];
            int score = closeness(job, name);
            if (score < best)
                continue;
            if (score > best)
                rivals.size = count = 0;
            best = score;
            found = (struct hf_job){cluster, job};
            if (count++ <= JOBS_NAMED)
                hf_buffer_print(&rivals, " %s", count <= JOBS_NAMED ? id_of(job).text : "...");
        }
    }
    if (count > 1 && name)
        hf_die("'%s' fits %d jobs:%s", name, count, hf_buffer_to_text(&rivals));
    if (count > 1)
        hf_usage_error("name one of your %d running jobs:%s", count, hf_buffer_to_text(&rivals));
    hf_buffer_clear(&rivals);
    return found;
}

/* Parses a full job id. Returns 0 for any other name. */
static uint64_t id_in(const char *name)
{
    bool is_id = name && strlen(name) == ID_DIGITS && strspn(name, "0123456789abcdefABCDEF") == ID_DIGITS;
    return is_id ? strtoull(name, NULL, 16) : 0;
}

/* Asks the daemon for a job that was missing from its list, provided that `name` is a full job id. The job may be so
 * new that its record has not reached this daemon yet, so the daemon waits briefly before it answers. */
static struct hf_job await_job(struct hf_cluster *cluster, const char *name)
{
    static Hf__JobInfo info = HF__JOB_INFO__INIT;
    info.id = id_in(name);
    if (!info.id)
        return (struct hf_job){0};
    hf_connection_send(cluster->connection,
                       HF_REQUEST(FIND, .find = HF_MESSAGE(JobId, job_id, .job = info.id,
                                                           .or_ended = hf_arguments.command->run == hf_command_wait)));
    const Hf__Reply *reply = hf_connection_receive(cluster->connection, HF_ANSWER_LIMIT_MS);
    return (struct hf_job){cluster, reply && reply->body_case == HF__REPLY__BODY_DONE ? &info : NULL};
}

struct hf_job hf_job_named(const char *name)
{
    struct hf_clusters clusters = require(name);
    struct hf_job job = best_match(&clusters, name);
    const Hf__ClusterInfo *asked = clusters.all->overview->cluster;
    /* Search the user's private clusters too. mpiexec's --agent and --virtual-nodes options start a private cluster
     * even on a machine that has a standing daemon. */
    if (!job.info && !clusters.are_private && !named_socket()) {
        struct hf_clusters own = find_private(name);
        job = best_match(&own, name);
    }
    if (!job.info && asked->standing)
        job = await_job(clusters.all, name);
    if (job.info)
        return job;
    hf_clusters_warn_of_silence(&clusters);
    if (asked->state == HF__CLUSTER_INFO__STATE__FORMING)
        hf_die("%s is not a member of a cluster yet, so it knows no job", asked->asked_node);
    if (!name)
        hf_usage_error("you have no running job, so name one");
    hf_die("there is no job %s; 'holdfast jobs' lists those that are known", name);
}

struct hf_job hf_job_named_or_logged(const char *name)
{
    static Hf__JobInfo logged = HF__JOB_INFO__INIT;
    logged.id = id_in(name);
    if (!logged.id || !hf_job_log_exists(logged.id))
        return hf_job_named(name);
    /* Prefer a daemon that still has the job: it knows more than the log file does, and the file may not be complete
     * yet. */
    struct hf_connection *connection = hf_connection_open(named_socket() ? named_socket() : HF_SYSTEM_SOCKET);
    struct hf_job job = {0};
    if (connection) {
        struct hf_clusters standing = ask_one(connection);
        job = best_match(&standing, name);
        job = job.info ? job : await_job(standing.all, name);
    } else if (named_socket()) {
        return hf_job_named(name);
    }
    if (!job.info) {
        struct hf_clusters own = find_private(name);
        job = best_match(&own, name);
    }
    return job.info ? job : (struct hf_job){.info = &logged};
}

Hf__Report *hf_job_query(struct hf_job job, Hf__Query__Kind kind)
{
    Hf__Query *query = HF_MESSAGE(Query, query, .kind = kind, .job = job.info->id);
    Hf__Reply *reply = hf_connection_ask(job.cluster->connection, HF_REQUEST(QUERY, .query = query));
    if (reply->body_case != HF__REPLY__BODY_REPORT)
        hf_die("the daemon at %s gave an answer that this version cannot read", job.cluster->connection->path);
    return reply->report;
}
