#include "daemon/protocol/tally.h"

#include "proto/wire/message.h"

void hf_tally_add(struct hf_tally *tally, const Hf__Tally *other)
{
    if (other->contributed && tally->contributed)
        hf_procs_intersect(&tally->acknowledged, HF_PROCS_OF(other, acknowledged));
    else if (other->contributed)
        hf_procs_unite(&tally->acknowledged, HF_PROCS_OF(other, acknowledged));
    tally->contributed |= other->contributed;
    tally->cleared_bits |= other->cleared_bits;
    tally->new_context = HF_MAX(tally->new_context, other->new_context);
    hf_procs_unite(&tally->failed, HF_PROCS_OF(other, failed));
    hf_procs_unite(&tally->absent, HF_PROCS_OF(other, absent));
    hf_procs_unite(&tally->departed, HF_PROCS_OF(other, departed));
}

void hf_tally_clear(struct hf_tally *tally)
{
    hf_procs_clear(&tally->acknowledged);
    hf_procs_clear(&tally->failed);
    hf_procs_clear(&tally->absent);
    hf_procs_clear(&tally->departed);
    *tally = (struct hf_tally){0};
}

Hf__Tally hf_tally_message(const struct hf_tally *tally)
{
    return *HF_MESSAGE(Tally, tally, .contributed = tally->contributed, .cleared_bits = tally->cleared_bits,
                       .new_context = tally->new_context, .n_acknowledged = tally->acknowledged.count,
                       .acknowledged = tally->acknowledged.ids, .n_failed = tally->failed.count,
                       .failed = tally->failed.ids, .n_absent = tally->absent.count, .absent = tally->absent.ids,
                       .n_departed = tally->departed.count, .departed = tally->departed.ids);
}

void hf_tally_serialize(struct hf_archive *archive, const char *name, struct hf_tally *tally)
{
    HF_ARCHIVE_GROUP (archive, name)
        HF_ARCHIVE(archive, tally->contributed, tally->cleared_bits, tally->new_context, tally->acknowledged,
                   tally->failed, tally->absent, tally->departed);
}
