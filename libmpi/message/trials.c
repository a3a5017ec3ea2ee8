#include "libmpi/message/trials.h"

enum {
    PEER_CLASSES = 16,
    SIZE_CLASSES = 12,
    SMALLEST_CLASS_SHIFT = 16,
    /* How many messages in a row are timed with each method. One is too few, since the caches start cold. */
    TRIES = 3,
    ROUND_MESSAGES = 128,
};

struct hf_trials *hf_trials_for(uint32_t proc, uint64_t bytes)
{
    static struct hf_trials all[PEER_CLASSES][SIZE_CLASSES];
    int size_class = 63 - __builtin_clzll(bytes >> SMALLEST_CLASS_SHIFT | 1);
    return &all[proc % PEER_CLASSES][HF_MIN(size_class, SIZE_CLASSES - 1)];
}

enum hf_way hf_trials_choose(struct hf_trials *trials, bool *timed)
{
    uint32_t *least = trials->least_ns_per_kib, place = trials->messages++ % ROUND_MESSAGES;
    if (!place)
        least[HF_BY_RING] = least[HF_BY_PULL] = 0;
    if (least[HF_BY_RING] && least[HF_BY_PULL] && place >= 2 * TRIES)
        trials->usual = least[HF_BY_PULL] < least[HF_BY_RING] ? HF_BY_PULL : HF_BY_RING;
    *timed = place < 2 * TRIES;
    return place / TRIES == 1 ? !trials->usual : trials->usual;
}

void hf_trials_record(struct hf_trials *trials, enum hf_way way, uint64_t bytes, uint64_t elapsed_ns)
{
    uint32_t *least = &trials->least_ns_per_kib[way];
    uint32_t cost = (uint32_t)HF_MIN(elapsed_ns / (bytes / HF_KIB + 1) + 1, UINT32_MAX);
    *least = *least ? HF_MIN(*least, cost) : cost;
}
