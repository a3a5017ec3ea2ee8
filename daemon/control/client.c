/* Clients' connections and requests. The only credential is SO_PEERCRED. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/control/control.h"
#include "daemon/job/jobs.h"
#include "daemon/job/rank.h"
#include "daemon/job/sink.h"
#include "proto/version.h"
#include "rank.pb-c.h"

enum { ACCEPT_PAUSE_MS = 100 };

static struct hf_list clients = HF_LIST_INIT(clients);

void hf_client_refuse(struct hf_client *client, const char *format, ...)
{
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    hf_stream_send(client->stream, HF_REPLY(REFUSAL, .refusal = HF_MESSAGE(Refusal, refusal, .reason = reason)));
}

static void send_to_client(struct hf_sink *sink, const Hf__Reply *reply)
{
    hf_stream_send(((struct hf_client *)sink)->stream, reply);
}

static void attach(struct hf_client *client, struct hf_job *job)
{
    hf_stream_send(client->stream, HF_REPLY(ACCEPTED, .accepted = HF_MESSAGE(JobId, job_id, .job = job->id)));
    if (!job->spec->singleton)
        hf_sink_attach(job, &client->sink);
}

void hf_clients_job_appeared(struct hf_job *job)
{
    HF_LIST_EACH (client, &clients, struct hf_client, link) {
        if (client->job == job->id) {
            attach(client, job);
            return;
        }
    }
    /* Its submitter left before it existed. */
    if (job->sink_node == hf_daemon.self->id)
        hf_sink_detach(job, NULL);
}

static void forget(struct hf_client *client)
{
    struct hf_job *job = hf_job_find(client->job);
    if (job)
        hf_sink_detach(job, &client->sink);
    hf_list_remove(&client->link);
    free(client);
}

static void become_rank(struct hf_client *client, const Hf__RankHello *hello)
{
    const char *refusal = hf_rank_connect(client->stream, client->pid, hello);
    if (refusal)
        hf_stream_send(client->stream, HF_NOTICE(REFUSAL, .refusal = (char *)refusal));
    else
        forget(client);
}

static void submit(struct hf_client *client, const Hf__JobSpec *spec)
{
    char *problem = NULL;
    if (client->job)
        hf_client_refuse(client, "this connection is already attached to a job");
    else if (!hf_daemon.cluster || !hf_daemon.cluster->view)
        hf_client_refuse(client, "the cluster has not formed");
    else if (!(client->job = hf_jobs_submit(spec, &problem)))
        hf_client_refuse(client, "%s", problem);
    free(problem);
}

static void signal_job(struct hf_client *client, struct hf_job *job, const Hf__Signal *request)
{
    if (!request->number || request->number >= NSIG)
        hf_client_refuse(client, "there is no signal %u", request->number);
    else if (request->cancel)
        hf_job_end(job, 128 + request->number, "", (int)request->number);
    else
        hf_job_publish(job->id, HF_JOB_FACT(SIGNAL, .signal = request->number));
}

static struct hf_job *job_named(struct hf_client *client, uint64_t id)
{
    struct hf_job *job = hf_job_find(id);
    if (!job)
        hf_client_refuse(client, "there is no job %llx", (unsigned long long)id);
    return job;
}

static void on_request(void *owner, const void *message)
{
    struct hf_client *client = owner;
    const Hf__Request *request = message;
    struct hf_job *job;
    if (request->version != HF_CONTROL_VERSION) {
        hf_client_refuse(client, "the client speaks version %u, and the daemon %d", request->version,
                         HF_CONTROL_VERSION);
        return;
    }
    switch (request->body_case) {
    case HF__REQUEST__BODY_RANK_HELLO:
        if (!client->is_launcher)
            become_rank(client, request->rank_hello);
        break;
    case HF__REQUEST__BODY_SUBMIT:
        submit(client, request->submit);
        break;
    case HF__REQUEST__BODY_ATTACH:
        if (!client->job && (job = job_named(client, request->attach->job))) {
            client->job = job->id;
            attach(client, job);
        }
        break;
    case HF__REQUEST__BODY_OUTPUT_TAKEN:
        if ((job = job_named(client, request->output_taken->job)))
            hf_sink_took(job, request->output_taken->node, request->output_taken->sequence);
        break;
    case HF__REQUEST__BODY_INPUT:
        if ((job = job_named(client, request->input->job)))
            hf_job_send(job, hf_proc_node(hf_job_reader(job)), HF_JOB_MESSAGE(INPUT, .input = request->input));
        break;
    case HF__REQUEST__BODY_SIGNAL:
        if ((job = job_named(client, request->signal->job)))
            signal_job(client, job, request->signal);
        break;
    default:
        if (client->is_launcher)
            hf_private_request(client, request);
        else
            hf_client_refuse(client, "this daemon does not serve that request");
    }
}

static void on_ended(void *owner, const char *problem)
{
    struct hf_client *client = owner;
    bool was_launcher = client->is_launcher;
    if (problem)
        hf_log("dropped a client that sent %s", problem);
    hf_stream_close(client->stream);
    forget(client);
    if (was_launcher)
        hf_private_launcher_left();
}

struct hf_client *hf_client_open(int in, int out, pid_t pid)
{
    static const struct hf_stream_handler handler = {&hf__request__descriptor, on_request, on_ended};
    struct hf_client *client = hf_allocate(sizeof *client);
    *client = (struct hf_client){.sink = {.send = send_to_client, .is_client = true}, .pid = pid};
    if (!(client->stream = hf_stream_open(hf_daemon.loop, in, out, &handler, client))) {
        free(client);
        return NULL;
    }
    hf_list_append(&clients, &client->link);
    return client;
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(void *poll)
{
    uv_poll_start(poll, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    static struct hf_timer *pause;
    int fd, listener;
    uv_fileno((uv_handle_t *)poll, &listener);
    while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
        struct ucred peer;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
            (peer.uid != geteuid() && peer.uid != 0) || !hf_client_open(fd, fd, peer.pid))
            close(fd);
    }
    if (errno == EMFILE || errno == ENFILE) {
        uv_poll_stop(poll);
        hf_timer_start(&pause, ACCEPT_PAUSE_MS, resume_accepting, poll);
    }
}

bool hf_control_listen(void)
{
    static uv_poll_t listener;
    int fd = hf_unix_listen(hf_daemon.socket_path);
    if (fd < 0)
        return false;
    uv_poll_init(hf_daemon.loop, &listener, fd);
    resume_accepting(&listener);
    return true;
}
