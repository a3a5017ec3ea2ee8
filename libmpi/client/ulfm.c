#include "libmpi/client/ulfm.h"

#include "libmpi/client/messages.h"
#include "proto/base/map.h"

/* The checksum of the agreement decisions that this process has received for one group that includes processes of
 * another MPI_COMM_WORLD. Each such group has its own checksum, so that hf_daemon_decision_balance can leave it out
 * once the other world has ended and the group's checksums can no longer add up to 0. */
struct share {
    struct hf_runs group;
    uint64_t balance;
};

static uint64_t own_worlds_balance;
static struct hf_map shares; /* by a hash of the group */
static void (*revoked_handler)(const struct hf_revocation *revocation);
static void (*decided_handler)(const struct hf_vote *decision);

void hf_daemon_revoke(const struct hf_revocation *revocation, struct hf_runs group)
{
    Hf__Revoke *revoke =
        HF_MESSAGE(Revoke, revoke, .context = revocation->context, HF_GROUP(group),
                   .collectives_only = revocation->collectives_only, .first_collective = revocation->first_collective,
                   .n_spared_runs = revocation->spared_count, .spared_runs = (uint64_t *)revocation->spared_runs);
    hf_daemon_send(HF_RANK_REQUEST(REVOKE, .revoke = revoke));
    hf_runs_clear(&group);
}

static void on_revoked(const Hf__Notice *notice)
{
    const Hf__Revoke *revoke = notice->revoked;
    revoked_handler(&(struct hf_revocation){revoke->context, revoke->collectives_only, revoke->first_collective,
                                            revoke->spared_runs, revoke->n_spared_runs});
}

void hf_daemon_on_revoked(void (*handler)(const struct hf_revocation *revocation))
{
    revoked_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_REVOKED, on_revoked);
}

void hf_daemon_contribute(const struct hf_vote *contribution, struct hf_runs group)
{
    struct hf_procs failed = contribution->failed, acknowledged = contribution->acknowledged;
    Hf__Tally *tally =
        HF_MESSAGE(Tally, tally, .contributed = true, .cleared_bits = contribution->cleared_bits,
                   .new_context = contribution->new_context, .n_failed = failed.count, .failed = failed.ids,
                   .n_acknowledged = acknowledged.count, .acknowledged = acknowledged.ids);
    Hf__Vote *vote = HF_MESSAGE(Vote, vote, .context = contribution->context, .sequence = contribution->sequence,
                                HF_GROUP(group), .tally = tally);
    hf_daemon_send(HF_RANK_REQUEST(CONTRIBUTE, .contribute = vote));
    hf_runs_clear(&group);
}

bool hf_daemon_offer_settled(unsigned slot, const struct hf_settled *result)
{
    struct hf_mailbox *mailbox = hf_state.mailbox;
    struct hf_settled *shared = &mailbox->settled[slot];
    memcpy(shared, result, offsetof(struct hf_settled, runs) + result->run_values * sizeof *result->runs);
    shared->context += hf_context_shift();
    for (uint32_t i = 0; i < result->run_values; i += 2)
        shared->runs[i] += hf_state.proc_shift;
    mailbox->settled_versions[slot]++;
    return mailbox->notices_written == hf_state.notices_seen;
}

bool hf_daemon_withdraw_settled(unsigned slot)
{
    _Atomic uint32_t *version = &hf_state.mailbox->settled_versions[slot];
    uint32_t seen = *version;
    return seen % 2 && atomic_compare_exchange_strong(version, &seen, seen + 1);
}

void hf_daemon_send_settled(const struct hf_settled *result)
{
    Hf__Tally *tally = HF_MESSAGE(Tally, tally, .contributed = true, .cleared_bits = result->cleared_bits,
                                  .new_context = result->new_context);
    Hf__Vote *vote =
        HF_MESSAGE(Vote, vote, .context = result->context, .sequence = result->sequence, .n_group = result->run_values,
                   .group = (uint32_t *)result->runs, .tally = tally, .is_settled = true);
    hf_daemon_send(HF_RANK_REQUEST(CONTRIBUTE, .contribute = vote));
}

static bool is_within(struct hf_runs group, struct hf_runs set)
{
    bool within = true;
    HF_RUNS_EACH (run, group)
        within &= hf_runs_cover(set, run.first, run.end - run.first);
    return within;
}

uint64_t hf_daemon_decision_balance(struct hf_runs running)
{
    uint64_t sum = own_worlds_balance;
    HF_MAP_EACH (share, &shares, const struct share)
        sum += is_within(share->group, running) ? share->balance : 0;
    return sum;
}

static uint64_t *balance_of(struct hf_runs group)
{
    if (hf_state.welcome->tolerates_faults ||
        is_within(group,
                  (struct hf_runs){(uint32_t[]){hf_state.welcome->world_first, hf_state.welcome->world_size}, 2}))
        return &own_worlds_balance;
    uint64_t key = 0;
    for (size_t i = 0; i < group.count; i++)
        key = hf_hash_add(hf_hash_add(key, group.values[i]), i);
    struct share *share = hf_map_get(&shares, key);
    if (!share) {
        hf_map_put(&shares, key, share = hf_allocate(sizeof *share));
        share->group = (struct hf_runs){hf_duplicate(group.values, group.count * sizeof *group.values), group.count};
    }
    return &share->balance;
}

static void on_decided(const Hf__Notice *notice)
{
    struct hf_runs group = HF_RUNS_OF(notice->decided);
    uint64_t mark = hf_agreement_id(notice->decided->context, notice->decided->sequence);
    *balance_of(group) += group.values[0] == hf_state.proc ? (1 - hf_runs_size(group)) * mark : mark;
    const Hf__Tally *tally = notice->decided->tally;
    decided_handler(&(struct hf_vote){
        .context = notice->decided->context,
        .sequence = notice->decided->sequence,
        .cleared_bits = tally->cleared_bits,
        .new_context = tally->new_context,
        .failed = HF_PROCS_OF(tally, failed),
        .acknowledged = HF_PROCS_OF(tally, acknowledged),
        .absent = HF_PROCS_OF(tally, absent),
        .departed = HF_PROCS_OF(tally, departed),
    });
}

void hf_daemon_on_decided(void (*handler)(const struct hf_vote *decision))
{
    decided_handler = handler;
    hf_daemon_subscribe(HF__NOTICE__BODY_DECIDED, on_decided);
}
