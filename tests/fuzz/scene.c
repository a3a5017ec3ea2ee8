#include "tests/fuzz/scene.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/cluster/forming.h"
#include "daemon/cluster/nodes.h"
#include "daemon/control/control.h"
#include "daemon/main/node.h"
#include "daemon/net/identity.h"
#include "daemon/net/network.h"
#include "proto/loop/machine.h"

enum { NODE_TIMEOUT_MS = 1200, TICK_MS = 100, SCRIPT_LIMIT_MS = 12 * 1000, QUIET_TURNS = 2, TURN_LIMIT = 100 };

struct work {
    uv_work_t *request;
    uv_work_cb work;
    uv_after_work_cb after;
};

static uv_loop_t loop;
static Hf__Script *script;
static struct work *queued;
static size_t queued_count;

void fuzz_prepare(void)
{
    setenv("HWLOC_SYNTHETIC", "pack:2 core:2 pu:2", true);
    hf_machine();
    /* libuv sets up its signals with the first loop. */
    uv_loop_init(&loop);
    uv_loop_close(&loop);
}

int uv_queue_work(HF_UNUSED uv_loop_t *unused, uv_work_t *request, uv_work_cb work, uv_after_work_cb after)
{
    *HF_APPEND(queued, queued_count) = (struct work){request, work, after};
    return 0;
}

int uv_fs_close(HF_UNUSED uv_loop_t *unused, uv_fs_t *request, uv_file fd, uv_fs_cb done)
{
    *request = (uv_fs_t){.result = close(fd)};
    done(request);
    return 0;
}

int uv_getaddrinfo(HF_UNUSED uv_loop_t *unused, HF_UNUSED uv_getaddrinfo_t *request, HF_UNUSED uv_getaddrinfo_cb done,
                   HF_UNUSED const char *name, HF_UNUSED const char *service, HF_UNUSED const struct addrinfo *hints)
{
    return UV_EPERM;
}

Hf__Member *hf_identity_new(HF_UNUSED const char *name, HF_UNUSED bool with_addresses)
{
    Hf__Member *self = fuzz_member(1);
    self->port = 0;
    return self;
}

static bool do_work(void)
{
    if (!queued_count)
        return false;
    struct work next = queued[--queued_count];
    next.work(next.request);
    next.after(next.request, 0);
    return true;
}

static void settle(void)
{
    for (int turn = 0, quiet = 0; quiet < QUIET_TURNS && turn < TURN_LIMIT; turn++) {
        uv_run(&loop, UV_RUN_NOWAIT);
        bool busy = do_work();
        busy |= fuzz_peers_react();
        busy |= fuzz_processes_react();
        busy |= fuzz_clients_react();
        quiet = busy ? 0 : quiet + 1;
    }
}

static void let_time_pass(uint32_t ms)
{
    static uint32_t total_ms;
    for (uint32_t step; (step = HF_MIN(ms, TICK_MS)) && total_ms < SCRIPT_LIMIT_MS; ms -= step, total_ms += step) {
        fuzz_pass_time(step);
        settle();
    }
}

static void on_standing(enum hf_standing standing, HF_UNUSED const char *reason)
{
    if (standing == HF_OUT)
        fuzz_stop();
}

static void give_up(HF_UNUSED const char *reason, HF_UNUSED bool for_good)
{
    fuzz_stop();
}

static void adopt_settings(HF_UNUSED struct hf_cluster_settings settings)
{
}

static void adopt_patience(HF_UNUSED bool waits_for_silent_nodes)
{
}

static void seek(void)
{
    static const struct hf_forming_listener listener = {give_up, adopt_settings, adopt_patience};
    static struct hf_endpoint seeds[] = {{"127.0.0.1", 2}, {"127.0.0.1", 3}};
    const Hf__SavedState *saved = script->saved ? script->saved : HF_MESSAGE(SavedState, saved_state, );
    if (saved->table)
        hf_nodes_merge(0, saved->table);
    fuzz_peers_start(NULL);
    hf_forming_start(seeds, HF_COUNT_OF(seeds), false,
                     hf_message_copy(saved->last ? saved->last : HF_MESSAGE(LastView, last_view, )), &listener);
}

static void found(bool alone, bool oldest)
{
    Hf__Member *members[] = {fuzz_member(oldest ? 1 : 3), fuzz_member(2), fuzz_member(oldest ? 3 : 1)};
    struct hf_view *view = hf_view_first(members, alone ? 1 : HF_COUNT_OF(members));
    if (!alone)
        fuzz_peers_start(view);
    hf_cluster_found(hf_daemon_cluster(), view);
    hf_view_release(view);
    for (size_t i = 0; i < HF_COUNT_OF(members); i++)
        hf_message_free(members[i]);
    /* The stand-ins cannot dial. */
    for (uint64_t id = 2; id <= 3; id++)
        hf_network_transmit(id, HF_MESSAGE(Packet, packet, ), false);
    settle();
    assert(hf_daemon.cluster->standing == HF_RUNNING);
}

static void start_standing(void)
{
    hf_daemon.is_standing = true;
    hf_daemon.state_directory = "state";
    hf_daemon.self = fuzz_member(1);
    hf_network_start(hf_daemon.listen_address = "127.0.0.1");
    hf_node_start((struct hf_cluster_settings){NODE_TIMEOUT_MS, HF_DEFAULT_PAUSE_LIMIT_MS}, on_standing);
    if (script->start == HF__SCRIPT__START__SEEKING)
        seek();
    else
        found(script->start == HF__SCRIPT__START__ALONE, script->start != HF__SCRIPT__START__YOUNGEST);
}

void fuzz_play(struct fuzz_input input, bool with_peer_steps)
{
    script = hf_message_decode(&hf__script__descriptor, (ProtobufCBinaryData){input.size, (uint8_t *)input.bytes});
    if (!script)
        return;
    uv_loop_init(hf_daemon.loop = &loop);
    hf_daemon.socket_path = "@fuzz";
    hf_node_wire();
    fuzz_clients_start(script->start == HF__SCRIPT__START__PRIVATE);
    if (script->start != HF__SCRIPT__START__PRIVATE)
        start_standing();
    settle();
    fuzz_restart_randomness();
    for (size_t i = 0; i < script->n_steps; i++) {
        const Hf__Step *step = script->steps[i];
        if (step->body_case == HF__STEP__BODY_CLIENT)
            fuzz_clients_play(step->client);
        else if (step->body_case == HF__STEP__BODY_PROCESS)
            fuzz_processes_play(step->process);
        else if (step->body_case == HF__STEP__BODY_PEER && with_peer_steps)
            fuzz_peers_play(step->peer);
        else if (step->body_case == HF__STEP__BODY_WAIT_MS)
            let_time_pass(step->wait_ms);
        settle();
    }
    fuzz_check_for_leaks();
}

void fuzz_send_bytes(int fd, ProtobufCBinaryData bytes, bool framed)
{
    uint32_t length = htole32((uint32_t)bytes.len);
    if (framed)
        hf_unix_send(fd, &length, sizeof length, NULL, 0);
    hf_unix_send(fd, bytes.data, bytes.len, NULL, 0);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *one, size_t one_size, const uint8_t *other, size_t other_size,
                                 uint8_t *result, size_t room, unsigned seed)
{
    return fuzz_splice((ProtobufCBinaryData){one_size, (uint8_t *)one},
                       (ProtobufCBinaryData){other_size, (uint8_t *)other}, result, room, seed);
}
