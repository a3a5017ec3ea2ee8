/* A port is identified by a number within the process that opened it. The handshake is KNOCK from the client, OFFER
 * from the server and CONFIRM from the client. Until it has confirmed, the client may send WITHDRAW and return at once.
 * So a server that is busy outside MPI cannot delay the client past its timeout, and the two always agree on whether
 * they connected.
 *
 * In a frame, `flags` is the step, and `cookie` is the client's number for this attempt. `context` is the port's number
 * or, in an OFFER, the new communicator's context id. KNOCK and OFFER carry the sender's group. */
#include "libmpi/process/port.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/process/process.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

enum step { KNOCK, OFFER, REFUSE, CONFIRM, WITHDRAW };

/* One attempt to connect to a port. The client and the server each keep this struct. */
struct call {
    struct hf_list link;
    struct hf_peer *peer;
    uint32_t number;
    uint64_t port;
    enum step step; /* the latest step of the handshake */
    struct hf_introduction other;
};

struct deadline {
    struct hf_list link;
    uint64_t at_ms;
    bool passed;
};

static struct hf_map open_ports;
static struct hf_list incoming = HF_LIST_INIT(incoming), outgoing = HF_LIST_INIT(outgoing);
static struct hf_list deadlines = HF_LIST_INIT(deadlines);

static void send_step(const struct call *call, enum step step, uint64_t context, const struct hf_group *group)
{
    struct hf_runs runs = {0};
    for (int rank = 0; group && rank < group->size; rank++)
        hf_runs_add(&runs, hf_proc_export(hf_group_proc(group, rank)), 1);
    struct hf_frame frame = {.kind = HF_FRAME_PORT,
                             .flags = step,
                             .cookie = call->number,
                             .context = context,
                             .size = runs.count * sizeof *runs.values};
    hf_peer_post(call->peer, &frame, runs.values);
    free(runs.values);
}

static void discard(struct call *call)
{
    hf_list_remove(&call->link);
    free(call->other.group.values);
    free(call);
}

static void refuse(struct call *call)
{
    send_step(call, REFUSE, 0, NULL);
    discard(call);
}

static bool can_introduce(const struct hf_group *group, const struct hf_peer *peer)
{
    for (int rank = 0; hf_is_foreign(peer->proc) && rank < group->size; rank++)
        if (!hf_is_foreign(hf_proc_export(hf_group_proc(group, rank))))
            return false;
    return true;
}

static struct call *find_call(struct hf_list *calls, const struct hf_peer *peer, uint32_t number)
{
    HF_LIST_EACH (call, calls, struct call, link)
        if (call->peer == peer && call->number == number)
            return call;
    return NULL;
}

static void begin_frame(struct hf_peer *peer)
{
    size_t size = peer->intake.frame.size;
    peer->intake.owner = size ? hf_allocate(size) : NULL;
    peer->spare_cursor = hf_cursor_of_bytes(peer->intake.owner, size);
    peer->intake.into = &peer->spare_cursor;
}

static void cut_frame(struct hf_peer *peer)
{
    free(peer->intake.owner);
}

static void end_frame(struct hf_peer *peer)
{
    const struct hf_frame frame = peer->intake.frame;
    struct hf_introduction other = {frame.context, {peer->intake.owner, frame.size / sizeof(uint32_t)}};
    if (frame.flags == KNOCK) {
        struct call *call = hf_allocate(sizeof *call);
        *call = (struct call){.peer = peer, .number = frame.cookie, .port = frame.context, .other = other};
        hf_list_append(&incoming, &call->link);
        if (!hf_map_get(&open_ports, call->port))
            refuse(call);
        return;
    }
    bool from_server = frame.flags == OFFER || frame.flags == REFUSE;
    struct call *call = find_call(from_server ? &outgoing : &incoming, peer, frame.cookie);
    if (call && frame.flags == OFFER)
        call->other = other;
    else
        free(other.group.values);
    if (call && frame.flags == WITHDRAW && call->step == KNOCK)
        discard(call);
    else if (call)
        call->step = frame.flags;
}

HF_AT_LOAD static void handle_frames(void)
{
    hf_frame_handlers[HF_FRAME_PORT] = (struct hf_frame_handler){begin_frame, end_frame, cut_frame, NULL};
}

/* Marks the accept and connect timeouts that have expired. This runs in every poll, whichever thread makes it. A
 * waiting thread cannot check its own timeout, since it may sleep indefinitely while another thread polls for it. */
static bool poll_deadlines(void)
{
    bool any = false;
    HF_LIST_EACH (deadline, &deadlines, struct deadline, link) {
        if (hf_now_ms() >= deadline->at_ms) {
            hf_list_remove(&deadline->link);
            any = deadline->passed = true;
        }
    }
    return any;
}

static void start_deadline(struct deadline *deadline, uint64_t at_ms)
{
    static bool polled;
    if (!polled)
        hf_progress_add(&(struct hf_poller){.poll = poll_deadlines});
    polled = true;
    *deadline = (struct deadline){.at_ms = at_ms};
    hf_list_append(&deadlines, &deadline->link);
}

int hf_open_port(char *name)
{
    static uint64_t opened;
    HF_TRY(hf_connected_prepare());
    hf_map_put(&open_ports, ++opened, &open_ports);
    snprintf(name, MPI_MAX_PORT_NAME, "holdfast:%" PRIx64 ":%" PRIu32 ":%" PRIu64, hf_state.job, hf_state.proc, opened);
    return MPI_SUCCESS;
}

/* Parses a port name. White space around it is allowed, since a name read from a file may end in a newline. */
static int parse(const char *name, uint32_t *owner, uint64_t *port)
{
    uint64_t job;
    int end = 0;
    if (!name)
        return hf_null_argument(MPI_ERR_PORT, "port_name");
    if (sscanf(name, " holdfast:%16" SCNx64 ":%9" SCNu32 ":%19" SCNu64 " %n", &job, owner, port, &end) != 3 ||
        name[end])
        return hf_fail(MPI_ERR_PORT, "'%.80s' is not a name from MPI_Open_port", name);
    return hf_proc_find(job, *owner, MPI_ERR_PORT, owner);
}

static int find_own(const char *name, uint64_t *port)
{
    uint32_t owner = 0;
    HF_TRY(parse(name, &owner, port));
    if (owner != hf_state.proc)
        return hf_fail(MPI_ERR_PORT, "the port was opened by another process");
    return hf_map_get(&open_ports, *port) ? MPI_SUCCESS : hf_fail(MPI_ERR_PORT, "the port is closed");
}

static struct call *first_knock(uint64_t port)
{
    HF_LIST_EACH (call, &incoming, struct call, link)
        if (call->port == port && call->step == KNOCK)
            return call;
    return NULL;
}

int hf_close_port(const char *name)
{
    uint64_t port = 0;
    HF_TRY(find_own(name, &port));
    hf_map_remove(&open_ports, port);
    for (struct call *call; (call = first_knock(port));)
        refuse(call);
    hf_news = true;
    return MPI_SUCCESS;
}

/* Accepts a client's attempt to connect by sending OFFER, and returns whether the client confirmed. The wait needs no
 * timeout, since the client either is in MPI_Comm_connect and answers at once, or has already sent WITHDRAW. */
static bool offer(struct call *call, const struct hf_group *own, struct hf_introduction *met)
{
    if (!can_introduce(own, call->peer)) {
        refuse(call);
        return false;
    }
    uint64_t context = hf_context_propose();
    call->step = OFFER;
    send_step(call, OFFER, context, own);
    HF_CRASH_POINT("port.offered");
    HF_WAIT_UNTIL(call->step != OFFER || call->peer->state == HF_PEER_FAILED, NULL);
    bool taken = call->step == CONFIRM;
    if (taken) {
        *met = (struct hf_introduction){context, call->other.group};
        call->other.group.values = NULL;
    }
    discard(call);
    return taken;
}

int hf_port_accept(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met)
{
    uint64_t port = 0;
    HF_TRY(find_own(name, &port));
    struct deadline deadline;
    start_deadline(&deadline, deadline_ms);
    struct call *call = NULL;
    do
        HF_WAIT_UNTIL((call = first_knock(port)) || deadline.passed || !hf_map_get(&open_ports, port), NULL);
    while (call && !offer(call, own, met));
    hf_list_remove(&deadline.link);
    if (met->group.values)
        return MPI_SUCCESS;
    return hf_fail(MPI_ERR_PORT, deadline.passed ? "no one connected before the timeout" : "the port was closed");
}

int hf_port_connect(const char *name, const struct hf_group *own, uint64_t deadline_ms, struct hf_introduction *met)
{
    static uint32_t calls_made;
    uint32_t owner = 0;
    struct call call = {.number = ++calls_made};
    HF_TRY(parse(name, &owner, &call.port));
    call.peer = hf_peer_of(owner);
    if (!can_introduce(own, call.peer))
        return hf_fail(MPI_ERR_PORT, "only the first %d processes of a job can connect to another", HF_CONNECTED_PROCS);
    struct deadline deadline;
    start_deadline(&deadline, deadline_ms);
    hf_list_append(&outgoing, &call.link);
    send_step(&call, KNOCK, call.port, own);
    HF_CRASH_POINT("port.knocked");
    hf_peer_watch(call.peer);
    HF_WAIT_UNTIL(call.step != KNOCK || call.peer->state || call.peer->finalizing || deadline.passed, NULL);
    hf_list_remove(&deadline.link);
    hf_list_remove(&call.link);
    if (call.step == REFUSE)
        return hf_fail(MPI_ERR_PORT, "the port is closed");
    send_step(&call, call.step == OFFER ? CONFIRM : WITHDRAW, 0, NULL);
    *met = call.other;
    if (call.step == OFFER)
        return MPI_SUCCESS;
    if (hf_peer_is_dead(call.peer))
        return hf_fail(MPIX_ERR_PROC_FAILED, "the port's process is dead");
    return hf_fail(MPI_ERR_PORT, hf_peer_has_finalized(call.peer)
                                     ? "the port's process has finalized MPI"
                                     : "no one accepted before the timeout, which the hint 'timeout' sets");
}
