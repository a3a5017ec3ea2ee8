/* Why each former member was evicted, as text for the user. */
#include "daemon/protocol/members.h"

enum verdict { UNKNOWN, EXPELLED, STOPPED, EVICTED, DIED, STAYED_SILENT, SILENT };

static const char *const texts[] = {[UNKNOWN] = "it was evicted",
                                    [EXPELLED] = "it could not reach another node",
                                    [STOPPED] = "its daemon was stopped",
                                    [EVICTED] = "an administrator evicted it",
                                    [DIED] = "its daemon died",
                                    [STAYED_SILENT] = "it stayed silent",
                                    [SILENT] = "it was silent for the node timeout"};

static void note(struct hf_membership *membership, uint64_t id, const char *text)
{
    if (!hf_map_add(&membership->verdicts, id, (void *)text))
        *HF_APPEND(membership->evicted, membership->evicted_count) = id;
}

void hf_verdicts_note(struct hf_membership *membership, const Hf__Change *change)
{
    for (size_t i = 0; i < change->n_dead + change->n_silent; i++) {
        uint64_t id = i < change->n_dead ? change->dead[i] : change->silent[i - change->n_dead];
        const Hf__Death *death = hf_map_get(&membership->deaths_by_id, id);
        Hf__Death__Cause cause = death ? death->cause : HF__DEATH__CAUSE__DIED;
        note(membership, id,
             texts[id == change->expelled                    ? EXPELLED
                   : cause == HF__DEATH__CAUSE__STOPPED      ? STOPPED
                   : cause == HF__DEATH__CAUSE__EVICTED      ? EVICTED
                   : i < change->n_dead                      ? DIED
                   : hf_view_is_absent(membership->view, id) ? STAYED_SILENT
                                                             : SILENT]);
    }
}

void hf_verdicts_note_unknown(struct hf_membership *membership, uint64_t id)
{
    note(membership, id, texts[UNKNOWN]);
}

const char *hf_membership_verdict_on(const struct hf_membership *membership, uint64_t id)
{
    const char *text = hf_map_get(&membership->verdicts, id);
    return text ? text : texts[UNKNOWN];
}

bool hf_verdict_is_planned(const char *verdict)
{
    return verdict == texts[STOPPED] || verdict == texts[EVICTED];
}

void hf_verdicts_serialize(struct hf_archive *archive, struct hf_membership *membership)
{
    HF_ARCHIVE_ARRAY (archive, id, membership->evicted, membership->evicted_count) {
        enum verdict verdict = UNKNOWN;
        while (texts[verdict] != hf_membership_verdict_on(membership, *id))
            verdict++;
        HF_ARCHIVE(archive, *id, verdict);
        if (hf_archive_loads(archive))
            hf_map_put(&membership->verdicts, *id, (void *)texts[verdict < HF_COUNT_OF(texts) ? verdict : UNKNOWN]);
    }
}
