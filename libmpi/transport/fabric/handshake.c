/* Decides whether the fabric reaches a peer, for each direction by itself. Each process offers its address over TCP.
 * The peer sends a probe to that address, and moves its stream once an echo has confirmed the probe. So no send waits
 * for the fabric to connect. The probe is needed because an endpoint may count as connected although it leads nowhere,
 * as when all hosts have the same address on a container bridge.
 *
 * Trouble on the fabric fails no process. The stream returns to TCP, where the daemons watch it. */
#include <stdio.h>
#include <stdlib.h>

#include "libmpi/client/daemon.h"
#include "libmpi/client/peers.h"
#include "libmpi/transport/fabric/lane.h"

enum {
    /* A probe is lost if the peer has answered this many questions, a tick apart, without having seen it. */
    ANSWERS_WITHOUT_ECHO = 20,
    SILENT_TICKS = 20,
};

void hf_network_fall_back(const char *cause)
{
    const char *name = hf_network_names[hf_settings.network];
    char *text = hf_settings.network == HF_NETWORK_AUTO
                     ? hf_format("falling back to TCP, which is slower, since %s", cause)
                     : hf_format("HOLDFAST_NETWORK is %s, but %s", name, cause);
    if (hf_settings.network != HF_NETWORK_AUTO)
        hf_daemon_abort(MPI_ERR_OTHER, text);
    hf_daemon_note_network(text, true);
    free(text);
}

void hf_lane_disconnect(struct hf_lane *lane)
{
    if (!hf_list_empty(&lane->operations))
        hf_fabric_fence();
    void *endpoint = lane->endpoint;
    lane->endpoint = NULL;
    if (endpoint)
        hf_fabric.provider->disconnect(endpoint);
    hf_rdma_close_keys(lane);
    lane->attempt++;
    lane->owes_probe = lane->awaits_answer = false;
}

/* Goes on over TCP. */
static void leave(struct hf_lane *lane, enum hf_lane_stage next)
{
    bool carries = lane->stage == HF_LANE_CARRYING;
    hf_lane_disconnect(lane);
    lane->stage = next;
    if (carries)
        hf_stream_return(lane);
}

static void give_up(struct hf_lane *lane, const char *problem)
{
    leave(lane, HF_LANE_GIVEN_UP);
    const struct hf_welcome *job = hf_state.welcome;
    uint32_t rank = lane->peer->proc - job->world_first;
    char whom[32] = "another process";
    if (rank < job->world_size)
        snprintf(whom, sizeof whom, "rank %u", rank);
    char *cause =
        hf_format("%s does not reach %s from %s: %s", hf_fabric.provider->name, whom, job->node_name, problem);
    hf_network_fall_back(cause);
    free(cause);
}

void hf_lane_offer(struct hf_lane *lane)
{
    const struct hf_provider *provider = hf_fabric.provider;
    if (lane->is_offered || lane->peer->state || (provider && !hf_fabric.is_open))
        return;
    lane->is_offered = true;
    if (provider)
        hf_lane_mark_busy(lane);
    hf_peer_post(lane->peer,
                 &(struct hf_frame){HF_FRAME_FABRIC, HF_LANE_OFFER,
                                    .tag = provider ? (int)provider->network : HF_NETWORK_TCP,
                                    .context = lane->own_token, .size = provider ? hf_fabric.port.address_bytes : 0},
                 hf_fabric.port.address);
}

static void ask(struct hf_lane *lane)
{
    lane->awaits_answer = true;
    hf_lane_signal(lane, HF_LANE_QUESTION, lane->attempt);
}

static void suspect(struct hf_lane *lane)
{
    lane->deserves_retry = lane->stage == HF_LANE_CARRYING;
    leave(lane, HF_LANE_SUSPECT);
    ask(lane);
}

static void probe(struct hf_lane *lane)
{
    lane->trouble = NULL;
    lane->answers = 0;
    lane->stage = HF_LANE_PROBING;
    lane->endpoint = hf_fabric.provider->connect(lane->address, lane->address_bytes, lane, &lane->trouble);
    lane->owes_probe = lane->endpoint;
}

static void tell_of_fence(struct hf_lane *lane)
{
    struct hf_frame withdrawal = {HF_FRAME_FABRIC, HF_LANE_WITHDRAWAL, .tag = lane->had_puts};
    lane->was_fenced = lane->had_puts = false;
    if (lane->peer->state)
        return;
    leave(lane, lane->stage == HF_LANE_GIVEN_UP ? HF_LANE_GIVEN_UP : HF_LANE_IDLE);
    if (lane->is_offered)
        hf_peer_post(lane->peer, &withdrawal, NULL);
    lane->is_offered = false;
}

bool hf_lane_serve(struct hf_lane *lane)
{
    enum hf_lane_stage before = lane->stage;
    if (lane->was_fenced) {
        tell_of_fence(lane);
        return true;
    }
    if (lane->peer->state)
        return false;
    if (lane->stage == HF_LANE_IDLE && lane->address && hf_fabric.is_open)
        probe(lane);
    if (lane->trouble && lane->stage >= HF_LANE_PROBING && lane->stage <= HF_LANE_CARRYING)
        suspect(lane);
    if (lane->owes_probe)
        lane->owes_probe = !hf_stream_send_probe(lane);
    if (lane->stage == HF_LANE_ECHOED && hf_list_empty(&lane->peer->queue)) {
        lane->stage = HF_LANE_CARRYING;
        lane->has_carried = true;
        lane->is_hung_up = false;
        lane->silent_ticks = 0;
        hf_stream_move(lane);
    }
    bool is_done = hf_stream_serve(lane);
    if (!hf_rdma_serve(lane) || !is_done || lane->owes_probe || lane->stage == HF_LANE_ECHOED)
        hf_lane_mark_busy(lane);
    return lane->stage != before;
}

void hf_lane_tick(struct hf_lane *lane)
{
    if (lane->peer->state)
        return;
    if (lane->stage == HF_LANE_PROBING && !lane->awaits_answer && lane->silent_ticks++)
        ask(lane);
    if (lane->stage != HF_LANE_CARRYING)
        return;
    lane->silent_ticks = hf_lane_is_waiting(lane) ? lane->silent_ticks + 1 : 0;
    if (lane->silent_ticks > SILENT_TICKS)
        hf_fabric_note_trouble(lane, "it has fallen silent");
    else if (lane->silent_ticks > 1)
        hf_stream_ask_for_ack(lane);
}

static void take_answer(struct hf_lane *lane)
{
    lane->awaits_answer = false;
    if (lane->stage == HF_LANE_SUSPECT && lane->deserves_retry)
        hf_fabric_fence(); /* The path has worked before, so try it again from a new port. */
    else if (lane->stage == HF_LANE_SUSPECT)
        give_up(lane, lane->trouble);
    else if (lane->stage == HF_LANE_PROBING && ++lane->answers >= ANSWERS_WITHOUT_ECHO)
        give_up(lane, "nothing that is sent there arrives");
}

static void forget_offer(struct hf_lane *lane)
{
    leave(lane, HF_LANE_IDLE);
    free(lane->address);
    lane->address = NULL;
}

static void take_offer(struct hf_lane *lane, const struct hf_frame *frame, const void *address)
{
    hf_lane_offer(lane);
    if (!hf_fabric.provider)
        return;
    forget_offer(lane);
    if (frame->tag != (int)hf_fabric.provider->network || !address) {
        give_up(lane, "that rank uses another network");
        return;
    }
    lane->peer_token = frame->context;
    lane->address = hf_duplicate(address, lane->address_bytes = frame->size);
    lane->silent_ticks = 0;
    hf_lane_mark_busy(lane);
}

static void take_signal(struct hf_lane *lane, const struct hf_frame *frame, const void *payload)
{
    switch (frame->flags) {
    case HF_LANE_OFFER:
        take_offer(lane, frame, payload);
        break;
    case HF_LANE_WITHDRAWAL:
        /* The peer will do its puts again through the stream, and the first try must not land after that. */
        if (frame->tag)
            hf_fabric_fence();
        forget_offer(lane);
        break;
    case HF_LANE_ECHO:
        if (lane->stage == HF_LANE_PROBING && frame->context == lane->attempt)
            lane->stage = HF_LANE_ECHOED;
        hf_lane_mark_busy(lane);
        break;
    case HF_LANE_QUESTION:
        if (!lane->was_fenced)
            hf_lane_signal(lane, HF_LANE_ANSWER, frame->context);
        break;
    case HF_LANE_ANSWER:
        if (frame->context == lane->attempt)
            take_answer(lane);
        break;
    default:
        hf_stream_note_ack(lane, frame->context);
        break;
    }
}

static void end_signal(struct hf_peer *peer)
{
    /* MOVED lets waiting chunks in, whose frames take over `peer->intake`. */
    if (peer->intake.frame.flags == HF_LANE_MOVED) {
        hf_stream_note_moved(hf_lane_to(peer));
        return;
    }
    if (!peer->state)
        take_signal(hf_lane_to(peer), &peer->intake.frame, peer->intake.owner);
    hf_intake_drop_collected(peer);
}

void hf_handshakes_start(void)
{
    hf_frame_handlers[HF_FRAME_FABRIC] =
        (struct hf_frame_handler){hf_intake_collect, end_signal, hf_intake_drop_collected, NULL};
}
