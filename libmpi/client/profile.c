#include "libmpi/client/profile.h"

#include <stdlib.h>

#include "libmpi/base/profile.h"
#include "libmpi/base/stack.h"
#include "libmpi/base/statistics.h"
#include "libmpi/client/messages.h"
#include "libmpi/client/renumbering.h"
#include "profile.pb-c.h"

/* These keep the message within HF_PROFILE_BYTES. Further sites are still counted, but without their place. */
enum { LOCATED_SITES = 1500, LISTED_SITES = 10000, LISTED_PEERS = 30000 };

static double ns_per_tick;

static uint64_t ns_of(uint64_t ticks)
{
    return (uint64_t)((double)ticks * ns_per_tick);
}

static int slowest_first(const void *one, const void *other)
{
    const struct hf_call_site *a = one, *b = other;
    return (a->ticks < b->ticks) - (a->ticks > b->ticks);
}

static void add_sites(Hf__Profile *profile)
{
    struct hf_call_site *sites = hf_allocate((hf_profile.sites.count + 1) * sizeof *sites);
    size_t count = 0;
    HF_MAP_EACH (site, &hf_profile.sites, struct hf_call_site)
        sites[count++] = *site;
    qsort(sites, count, sizeof *sites, slowest_first);
    for (size_t i = 0; i < HF_MIN(count, LISTED_SITES); i++) {
        char location[HF_LOCATION_BYTES] = "";
        if (i < LOCATED_SITES)
            hf_location_of(sites[i].address, location);
        *HF_APPEND(profile->sites, profile->n_sites) =
            HF_NEW_MESSAGE(CallSite, call_site, .call = hf_format("%s", sites[i].call),
                           .location = hf_format("%s", location), .count = sites[i].count, .ns = ns_of(sites[i].ticks),
                           .waiting_ns = HF_MIN(sites[i].waiting_ns, ns_of(sites[i].ticks)), .bytes = sites[i].bytes);
    }
    free(sites);
}

void hf_daemon_send_profile(void)
{
    if (!hf_profile.is_on || !hf_state.welcome->profiles)
        return;
    ns_per_tick = hf_profile_ns_per_tick();
    Hf__Profile *profile = HF_NEW_MESSAGE(
        Profile, profile, .node = hf_format("%s", hf_state.welcome->node_name), .began_us = hf_profile.began_us,
        .ns = ns_of(hf_profile_ticks() - hf_profile.began_ticks), .n_messages = HF_SIZE_CLASSES,
        .messages = hf_duplicate(hf_profile.messages, sizeof hf_profile.messages), .n_message_bytes = HF_SIZE_CLASSES,
        .message_bytes = hf_duplicate(hf_profile.message_bytes, sizeof hf_profile.message_bytes),
        .interval_ns = ns_of(1ull << hf_profile.interval_bits), .checkpoints = hf_statistics.checkpoints,
        .checkpoint_ns = hf_statistics.checkpoint_ns, .snapshots = hf_profile.snapshots,
        .snapshot_ns = ns_of(hf_profile.snapshot_ticks), .recovery_ns = hf_statistics.recovery_ns);
    add_sites(profile);
    HF_MAP_EACH (peer, &hf_profile.peers, struct hf_peer_profile)
        if (profile->n_peers < LISTED_PEERS)
            *HF_APPEND(profile->peers, profile->n_peers) =
                HF_NEW_MESSAGE(PeerProfile, peer_profile, .proc = peer->proc, .bytes_sent = peer->bytes_sent,
                               .waiting_ns = peer->waiting_ns);
    for (const struct hf_interval *each = hf_profile.timeline; each < hf_profile.timeline + HF_PROFILE_INTERVALS;
         each++) {
        *HF_APPEND(profile->in_calls_ns, profile->n_in_calls_ns) = ns_of(each->ticks);
        *HF_APPEND(profile->waiting_ns, profile->n_waiting_ns) = HF_MIN(each->waiting_ns, ns_of(each->ticks));
    }
    ProtobufCBinaryData encoded = hf_message_encode(hf_renumber(profile, HF_TO_DAEMON));
    hf_daemon_send(HF_RANK_REQUEST(PROFILE, .profile = encoded));
    free(encoded.data);
    hf_message_free(profile);
}
