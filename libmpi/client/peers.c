#include "libmpi/client/peers.h"

#include "libmpi/client/messages.h"

#define PROC_ID(id) HF_MESSAGE(ProcId, proc_id, .proc = (id))

static void (*lost_handler)(const uint32_t *procs, size_t count, bool with_node);
static void (*left_handler)(uint32_t proc, enum hf_leaving stage, uint32_t farewell);
static void (*located_handler)(uint32_t proc, const struct hf_peer_address *address);

static void on_lost(const Hf__Notice *notice)
{
    lost_handler(notice->lost->procs, notice->lost->n_procs, notice->lost->with_node);
}

void hf_daemon_on_lost(void (*handler)(const uint32_t *procs, size_t count, bool with_node))
{
    lost_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_LOST, on_lost);
}

void hf_daemon_watch(uint32_t proc)
{
    hf_daemon_send(HF_RANK_REQUEST(WATCH, .watch = PROC_ID(proc)));
}

static void on_left(const Hf__Notice *notice)
{
    const Hf__Left *left = notice->left;
    enum hf_leaving stage = left->stage == HF__LEFT__STAGE__GONE         ? HF_LEFT_FOR_GOOD
                            : left->stage == HF__LEFT__STAGE__FINALIZING ? HF_LEFT_FINALIZING
                                                                         : HF_LEFT_AND_BACK;
    left_handler(left->proc, stage, left->farewell);
}

void hf_daemon_on_left(void (*handler)(uint32_t proc, enum hf_leaving stage, uint32_t farewell))
{
    left_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_LEFT, on_left);
}

void hf_daemon_report_missed(uint32_t proc)
{
    hf_daemon_send(HF_RANK_REQUEST(MISSED, .missed = PROC_ID(proc)));
}

void hf_daemon_report_port(uint16_t port)
{
    hf_daemon_send(HF_RANK_REQUEST(LISTENING, .listening = port));
}

void hf_daemon_locate(uint32_t proc)
{
    hf_daemon_send(HF_RANK_REQUEST(LOCATE, .locate = PROC_ID(proc)));
}

static void on_located(const Hf__Notice *notice)
{
    const Hf__Located *located = notice->located;
    located_handler(located->proc,
                    &(struct hf_peer_address){located->address, (uint16_t)located->port, located->overflows});
}

void hf_daemon_on_located(void (*handler)(uint32_t proc, const struct hf_peer_address *address))
{
    located_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_LOCATED, on_located);
}

void hf_daemon_share_connection(uint32_t proc, int fd)
{
    hf_daemon_send_fd(HF_RANK_REQUEST(ENTRUST, .entrust = PROC_ID(proc)), fd);
}

void hf_daemon_report_broken(uint32_t proc, const char *cause)
{
    Hf__LinkTrouble *trouble = HF_MESSAGE(LinkTrouble, link_trouble, .proc = proc, .cause = (char *)cause);
    hf_daemon_send(HF_RANK_REQUEST(LINK_TROUBLE, .link_trouble = trouble));
}

void hf_daemon_note_network(const char *text, bool is_fallback)
{
    static bool has_warned;
    Hf__NetworkNote *note = HF_MESSAGE(NetworkNote, network_note, .text = (char *)text, .is_fallback = is_fallback);
    if (!is_fallback || !has_warned)
        hf_daemon_send(HF_RANK_REQUEST(NETWORK, .network = note));
    has_warned |= is_fallback;
}
