#include "daemon/job/gateway.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/job/connected.h"
#include "daemon/net/network.h"
#include "proto/loop/stream.h"
#include "proto/wire/version.h"

enum { NAME_BYTES = 64, NUMBER_TRIES = 64, GREETING_LIMIT_MS = 10 * 1000, ACCEPT_PAUSE_MS = 100 };

/* If two gateways call each other at once, they have two links. Each sends on the first that it has, and reads both. */
struct link {
    struct hf_list in_links;
    struct hf_stream *stream;
    uint32_t number; /* the other job's; 0 until a caller has greeted */
    /* The other gateway's listener, or -1 before its greeting. It is kept for good, so that no later job takes a number
     * that this job still knows. */
    int listener;
    uint64_t sent_version;
    Hf__Crossing *last_record;
    struct hf_timer *greeting_timer;
};

static struct hf_list links = HF_LIST_INIT(links);
static uint64_t own_job;
static uint32_t own_number;
static int listener = -1;
static uv_poll_t listener_poll;
static struct hf_timer *record_timer, *accept_timer;
static ProtobufCBinaryData own_record;
static uint64_t record_version;
static bool may_have_changed = true;

static const char *name_of(uint32_t number, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "@holdfast-gateway.%u.%u", geteuid(), number);
    return name;
}

static struct link *link_to(uint32_t number)
{
    HF_LIST_EACH (link, &links, struct link, in_links)
        if (link->number == number)
            return link;
    return NULL;
}

static void deliver(uint64_t node, uint32_t number, const Hf__Crossing *given)
{
    Hf__Crossing crossing = *given;
    crossing.number = number;
    crossing.is_outbound = false;
    hf_cluster_send(hf_daemon_cluster(), node, HF_NODE_MESSAGE(CROSSING, .crossing = &crossing));
}

static void deliver_to_all(uint32_t number, const Hf__Crossing *crossing)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    for (int i = 0; i < view->count; i++)
        deliver(view->members[i]->id, number, crossing);
}

static ProtobufCBinaryData encode_for_mirror(const Hf__Record *whole)
{
    return hf_message_encode(HF_MESSAGE(
        Record, record, .id = whole->id, .number = whole->number, .owner = whole->owner, .secret = whole->secret,
        .n_worlds = whole->n_worlds, .worlds = whole->worlds, .n_spans = whole->n_spans, .spans = whole->spans,
        .proc_count = whole->proc_count, .world_first = whole->world_first, .world_size = whole->world_size,
        .ending = whole->ending, .restarting = whole->restarting, .finished = whole->finished));
}

static void send_record(HF_UNUSED void *data)
{
    const struct hf_job *job = hf_job_find(own_job);
    if (job && may_have_changed) {
        ProtobufCBinaryData now = encode_for_mirror(job->record);
        record_version += now.len != own_record.len || memcmp(now.data, own_record.data, now.len);
        free(own_record.data);
        own_record = now;
        may_have_changed = false;
    }
    HF_LIST_EACH (link, &links, struct link, in_links) {
        bool is_answered = link->listener >= 0 || hf_job_numbered(link->number);
        if (link->sent_version == record_version || !is_answered || link != link_to(link->number))
            continue;
        link->sent_version = record_version;
        hf_stream_send(link->stream, HF_CROSSING(RECORD, .record = own_record));
    }
}

static void on_ended(void *owner, HF_UNUSED const char *problem)
{
    struct link *link = owner;
    hf_list_remove(&link->in_links);
    hf_timer_stop(&link->greeting_timer);
    hf_stream_close(link->stream);
    /* A gateway that has sent its record closes a link only by ending, so its callers are now to be refused. */
    if (link->last_record)
        shutdown(link->listener, SHUT_RDWR);
    else if (link->listener >= 0)
        close(link->listener);
    if (link->number && !link_to(link->number))
        deliver_to_all(link->number, HF_CROSSING(ENDED, .ended = HF_EMPTY));
    hf_message_free(link->last_record);
    free(link);
}

static void give_up(void *link)
{
    on_ended(link, NULL);
}

/* Virtual nodes listen only on loopback, where ranks on other machines cannot reach them. */
static bool can_reach(const char *theirs)
{
    return !*theirs || !hf_daemon.listen_address || !strcmp(theirs, hf_daemon.listen_address);
}

static void take_greeting(struct link *link, const Hf__Crossing *crossing)
{
    const Hf__GatewayGreeting *greeting =
        crossing->body_case == HF__CROSSING__BODY_GREETING ? crossing->greeting : NULL;
    if (!greeting || strcmp(greeting->version, HF_VERSION) || greeting->link_version != HF_LINK_VERSION ||
        !can_reach(greeting->listen_address) || !crossing->number || crossing->number >= HF_JOB_NUMBERS ||
        crossing->number == own_number || (link->listener = hf_stream_take_fd(link->stream)) < 0) {
        give_up(link);
        return;
    }
    hf_timer_stop(&link->greeting_timer);
    /* A link that was accepted earlier must not overtake one that is already in use. */
    if (!link->number) {
        hf_list_remove(&link->in_links);
        hf_list_append(&links, &link->in_links);
    }
    link->number = crossing->number;
    send_record(NULL);
}

static void on_crossing(void *owner, const void *message)
{
    struct link *link = owner;
    const Hf__Crossing *crossing = message;
    if (link->listener < 0) {
        take_greeting(link, crossing);
    } else if (crossing->body_case == HF__CROSSING__BODY_RECORD) {
        hf_message_free(link->last_record);
        link->last_record = hf_message_copy(crossing);
        deliver_to_all(link->number, crossing);
    } else {
        deliver(crossing->to ? crossing->to : hf_daemon.self->id, link->number, crossing);
    }
}

static bool add_link(int fd, uint32_t number)
{
    static const struct hf_stream_handler handler = {&hf__crossing__descriptor, on_crossing, on_ended};
    if (fd < 0)
        return false;
    struct link *link = hf_duplicate(&(struct link){.number = number, .listener = -1}, sizeof *link);
    if (hf_unix_own_peer(fd) < 0 || !(link->stream = hf_stream_open(hf_daemon.loop, fd, fd, &handler, link))) {
        close(fd);
        free(link);
        return false;
    }
    hf_list_append(&links, &link->in_links);
    hf_timer_start(&link->greeting_timer, GREETING_LIMIT_MS, give_up, link);
    Hf__GatewayGreeting *greeting =
        HF_MESSAGE(GatewayGreeting, gateway_greeting, .version = HF_VERSION, .link_version = HF_LINK_VERSION,
                   .listen_address = (char *)hf_daemon.listen_address);
    hf_stream_send_fds(link->stream, HF_CROSSING(GREETING, .number = own_number, .greeting = greeting), &listener, 1);
    return true;
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume_accepting(HF_UNUSED void *data)
{
    uv_poll_start(&listener_poll, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    /* The pause also limits the time that another user's calls can take. */
    if (add_link(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), 0))
        return;
    uv_poll_stop(poll);
    hf_timer_start(&accept_timer, ACCEPT_PAUSE_MS, resume_accepting, NULL);
}

uint32_t hf_gateway_number_of(uint64_t job)
{
    return (uint32_t)(job % (HF_JOB_NUMBERS - 1)) + 1;
}

uint32_t hf_gateway_open(uint64_t *id)
{
    char name[NAME_BYTES];
    for (int tries = 0; !own_number && tries < NUMBER_TRIES; tries++, *id ^= hf_random_id() >> 32) {
        if ((listener = hf_unix_listen(name_of(hf_gateway_number_of(*id), name))) < 0)
            continue;
        own_job = *id;
        uv_poll_init(hf_daemon.loop, &listener_poll, listener);
        resume_accepting(NULL);
        return own_number = hf_gateway_number_of(*id);
    }
    return 0;
}

static void want(const Hf__Crossing *crossing)
{
    char name[NAME_BYTES];
    if (!link_to(crossing->number) && !add_link(hf_unix_dial(name_of(crossing->number, name)), crossing->number))
        deliver(crossing->from, crossing->number, HF_CROSSING(ABSENT, .absent = HF_EMPTY));
}

void hf_gateway_send(const Hf__Crossing *crossing)
{
    struct link *link = link_to(crossing->number);
    if (crossing->body_case == HF__CROSSING__BODY_WANTED)
        want(crossing);
    if (crossing->body_case == HF__CROSSING__BODY_WANTED || !link)
        return;
    /* The crossing may name a process that has only just been started. */
    send_record(NULL);
    Hf__Crossing passed = *crossing;
    Hf__JobMessage message;
    Hf__Endpoint answer;
    if (crossing->body_case == HF__CROSSING__BODY_MESSAGE &&
        crossing->message->body_case == HF__JOB_MESSAGE__BODY_LOCATED && crossing->from != hf_daemon.self->id) {
        message = *crossing->message;
        answer = *message.located;
        answer.address = (char *)hf_network_address_of(crossing->from);
        message.located = &answer;
        passed.message = &message;
    }
    hf_stream_send(link->stream, &passed);
}

void hf_gateway_note_change(const struct hf_job *job)
{
    may_have_changed = true;
    if (job->id != own_job || hf_list_empty(&links))
        return;
    /* The daemon may exit before a timer would fire. */
    if (job->record->finished)
        send_record(NULL);
    else if (!record_timer)
        hf_timer_start(&record_timer, 0, send_record, NULL);
}

void hf_gateway_view_changed(void)
{
    HF_LIST_EACH (link, &links, struct link, in_links)
        if (link->last_record)
            deliver_to_all(link->number, link->last_record);
}
