#include "daemon/ranks/votes.h"

#include "daemon/protocol/agreement.h"

bool hf_vote_is_late(const struct hf_mailbox *mailbox, const Hf__Vote *vote)
{
    uint64_t id = hf_agreement_id(vote->context, vote->sequence);
    for (size_t i = 0; i < HF_REMEMBERED_DECISIONS; i++)
        if (mailbox->decisions[i] == id)
            return true;
    return false;
}

void hf_votes_note_decided(struct hf_mailbox *mailbox, const Hf__Vote *decision)
{
    mailbox->decisions[mailbox->decision_count++ % HF_REMEMBERED_DECISIONS] =
        hf_agreement_id(decision->context, decision->sequence);
}

bool hf_votes_collect(const struct hf_job *job, uint32_t proc, struct hf_mailbox *mailbox)
{
    bool any = false;
    for (size_t i = 0; i < HF_SETTLED_SLOTS; i++) {
        uint32_t version = mailbox->settled_versions[i];
        if (version % 2 == 0)
            continue;
        struct hf_settled copy = mailbox->settled[i];
        Hf__Tally *tally = HF_MESSAGE(Tally, tally, .contributed = true, .cleared_bits = copy.cleared_bits,
                                      .new_context = copy.new_context);
        Hf__Vote *vote = HF_MESSAGE(Vote, vote, .context = copy.context, .sequence = copy.sequence,
                                    .n_group = copy.run_values, .group = copy.runs, .tally = tally, .is_settled = true);
        /* If the version has changed, the rank has taken the slot back, and the copy may be torn. */
        if (!atomic_compare_exchange_strong(&mailbox->settled_versions[i], &version, version + 1) ||
            copy.run_values > HF_SETTLED_RUN_VALUES || !hf_runs_valid(HF_RUNS_OF(vote), job->record->proc_count) ||
            !hf_runs_contain(HF_RUNS_OF(vote), proc) || hf_vote_is_late(mailbox, vote))
            continue;
        hf_agreements_contribute(hf_daemon.cluster, job->id, proc, vote);
        any = true;
    }
    return any;
}
