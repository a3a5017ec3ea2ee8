/* Two other daemons. They run the real protocols, which keeps the cluster alive, and say what the script tells them to.
 * Their links are plain sockets, behind stand-ins for OpenSSL. */
#include <errno.h>
#include <openssl/err.h>
#include <unistd.h>

#include "daemon/main/jobs.h"
#include "daemon/net/tls.h"
#include "daemon/protocol/broadcast.h"
#include "proto/wire/version.h"
#include "tests/fuzz/scene.h"

enum { DAEMON = 1, FIRST_PEER = 2, PEERS = 2 };

static struct peer {
    struct hf_cluster *cluster;
    int link; /* 0 for none */
    bool greeted, frozen;
    const Hf__LinkHello *hello;
    struct hf_buffer input, from_other_peer;
} peers[PEERS];
static bool transmitted;

bool hf_tls_start(HF_UNUSED const uint8_t key[HF_KEY_BYTES])
{
    return true;
}

void hf_tls_set_keys(HF_UNUSED const uint8_t used[HF_KEY_BYTES], HF_UNUSED const uint8_t accepted[HF_KEY_BYTES],
                     HF_UNUSED bool may_swap)
{
}

void hf_tls_note_refusal(HF_UNUSED const SSL *ssl)
{
}

SSL *hf_tls_open(int fd, HF_UNUSED bool dialled)
{
    return (SSL *)(intptr_t)fd;
}

int SSL_do_handshake(HF_UNUSED SSL *ssl)
{
    return 1;
}

int SSL_read(SSL *ssl, void *bytes, int size)
{
    return (int)read((int)(intptr_t)ssl, bytes, (size_t)size);
}

int SSL_write(SSL *ssl, const void *bytes, int size)
{
    return (int)send((int)(intptr_t)ssl, bytes, (size_t)size, MSG_NOSIGNAL);
}

int SSL_has_pending(HF_UNUSED const SSL *ssl)
{
    return false;
}

int SSL_get_error(HF_UNUSED const SSL *ssl, int result)
{
    return !result ? SSL_ERROR_ZERO_RETURN : errno == EAGAIN ? SSL_ERROR_WANT_READ : SSL_ERROR_SYSCALL;
}

void SSL_free(HF_UNUSED SSL *ssl)
{
}

Hf__Member *fuzz_member(uint64_t id)
{
    return hf_message_copy(HF_MESSAGE(Member, member, .id = id, .name = (char[]){(char)('a' + id - 1), '\0'},
                                      .port = (uint32_t)id, .machine = id, .slots = 4));
}

static void hang_up(struct peer *peer)
{
    if (peer->link)
        close(peer->link);
    peer->link = 0;
    peer->greeted = false;
    hf_buffer_clear(&peer->input);
}

bool fuzz_dialled(uint16_t port, int fd)
{
    if (port < FIRST_PEER || port >= FIRST_PEER + PEERS || !peers[port - FIRST_PEER].cluster)
        return false;
    struct peer *peer = &peers[port - FIRST_PEER];
    hang_up(peer);
    Hf__LinkHello *hello = HF_MESSAGE(LinkHello, link_hello, .version = HF_LINK_VERSION, .from = fuzz_member(port));
    hf_unix_send_message(peer->link = fd, peer->hello ? peer->hello : hello, NULL, 0);
    hf_message_free(hello->from);
    peer->hello = NULL;
    return true;
}

static void transmit(void *context, uint64_t to, const Hf__Packet *packet, HF_UNUSED bool repeat)
{
    const struct peer *peer = context;
    transmitted = true;
    if (to == DAEMON && peer->link)
        hf_unix_send_message(peer->link, packet, NULL, 0);
    else if (to - FIRST_PEER < PEERS)
        hf_message_frame(&peers[to - FIRST_PEER].from_other_peer, packet);
}

static void ignore_view(HF_UNUSED void *context, HF_UNUSED const struct hf_view *before,
                        HF_UNUSED const struct hf_view *now)
{
}

static void ignore_standing(HF_UNUSED void *context, HF_UNUSED enum hf_standing standing, HF_UNUSED const char *reason)
{
}

static void ignore_fact(HF_UNUSED void *context, HF_UNUSED const Hf__Fact *fact)
{
}

static void ignore_node_message(HF_UNUSED void *context, HF_UNUSED uint64_t from,
                                HF_UNUSED const Hf__NodeMessage *node_message)
{
}

static void ignore_decision(HF_UNUSED void *context, HF_UNUSED uint64_t job, HF_UNUSED const Hf__Vote *decision)
{
}

static struct hf_whereabouts find_procs(HF_UNUSED void *context, uint64_t job, uint32_t first)
{
    return hf_jobs_find_procs(job, first);
}

static ProtobufCBinaryData save_nothing(HF_UNUSED void *context, HF_UNUSED uint64_t topic)
{
    return (ProtobufCBinaryData){0};
}

static void ignore_snapshot(HF_UNUSED void *context, HF_UNUSED uint64_t topic, HF_UNUSED ProtobufCBinaryData state)
{
}

static void ignore_scope(HF_UNUSED void *context, HF_UNUSED struct hf_scope *scope)
{
}

void fuzz_peers_start(struct hf_view *view)
{
    static const struct hf_cluster_actions actions = {
        transmit,   ignore_view,  ignore_standing, ignore_fact,  ignore_node_message, ignore_decision,
        find_procs, save_nothing, ignore_snapshot, ignore_scope, ignore_scope,        ignore_scope};
    for (size_t i = 0; i < PEERS; i++) {
        peers[i].cluster = hf_cluster_new(FIRST_PEER + i, hf_daemon.cluster->settings, &actions, &peers[i]);
        hf_cluster_set_time(peers[i].cluster, hf_now_ms());
        if (view)
            hf_cluster_found(peers[i].cluster, view);
    }
}

/* A daemon checks its ranks' requests and makes decisions from them, and the others take its word. So these come only
 * from the daemon itself. */
static bool is_taken_on_trust(const Hf__Fact *fact)
{
    return fact->body_case == HF__FACT__BODY_JOB && (fact->job->body_case == HF__JOB_FACT__BODY_JOB_REQUEST ||
                                                     fact->job->body_case == HF__JOB_FACT__BODY_DECISION);
}

void fuzz_peers_play(const Hf__PeerStep *step)
{
    struct peer *peer = &peers[step->third != 0];
    const Hf__Fact *fact = step->body_case == HF__PEER_STEP__BODY_FACT ? step->fact : NULL;
    if (step->body_case == HF__PEER_STEP__BODY_NODE_MESSAGE &&
        step->node_message->body_case == HF__NODE_MESSAGE__BODY_FACT)
        fact = step->node_message->fact;
    if (!peer->cluster || (fact && is_taken_on_trust(fact)))
        return;
    struct hf_scope *scope = fact ? hf_map_get(&peer->cluster->scopes, fact->topic) : NULL;
    if (step->body_case == HF__PEER_STEP__BODY_FACT && peer->cluster->view)
        hf_broadcast_publish(scope ? scope : peer->cluster->whole, step->fact);
    else if (step->body_case == HF__PEER_STEP__BODY_NODE_MESSAGE)
        hf_cluster_send(peer->cluster, DAEMON, step->node_message);
    else if (step->body_case == HF__PEER_STEP__BODY_PACKET)
        transmit(peer, DAEMON, step->packet, false);
    else if (step->body_case == HF__PEER_STEP__BODY_HELLO)
        peer->hello = step->hello;
    else if (step->body_case == HF__PEER_STEP__BODY_FRAME && peer->link)
        fuzz_send_bytes(peer->link, step->frame, true);
    else if (step->body_case == HF__PEER_STEP__BODY_STREAM && peer->link)
        fuzz_send_bytes(peer->link, step->stream, false);
    else if (step->body_case == HF__PEER_STEP__BODY_HANG_UP)
        hang_up(peer);
    else if (step->body_case == HF__PEER_STEP__BODY_FREEZE)
        peer->frozen = !peer->frozen;
}

static void receive(struct peer *peer, uint64_t from, struct hf_buffer *packets)
{
    bool malformed;
    for (Hf__Packet *packet; (packet = hf_message_take(packets, &hf__packet__descriptor, &malformed));) {
        hf_cluster_receive(peer->cluster, from, packet);
        hf_message_free(packet);
    }
    assert(!malformed);
}

static bool read_link(struct peer *peer)
{
    ssize_t got = peer->link ? hf_unix_receive(peer->link, &peer->input, NULL) : -1;
    if (!got)
        hang_up(peer);
    if (got > 0 && !peer->greeted)
        hf_message_free(hf_message_take(&peer->input, &hf__link_hello__descriptor, &(bool){false}));
    peer->greeted |= got > 0;
    receive(peer, DAEMON, &peer->input);
    return got >= 0;
}

bool fuzz_peers_react(void)
{
    bool any = transmitted = false;
    for (size_t i = 0; i < PEERS; i++) {
        struct peer *peer = &peers[i];
        if (!peer->cluster || peer->frozen)
            continue;
        bool ticks = peer->cluster->now_ms != hf_now_ms();
        hf_cluster_set_time(peer->cluster, hf_now_ms());
        if (ticks)
            hf_cluster_tick(peer->cluster);
        any |= read_link(peer);
        receive(peer, FIRST_PEER + !i, &peer->from_other_peer);
        hf_cluster_settle(peer->cluster);
    }
    return any || transmitted;
}
