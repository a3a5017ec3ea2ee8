#include "libmpi/message/trials.h"

enum {
    PEER_CLASSES = 16,
    SIZE_CLASSES = 12,
    SMALLEST_CLASS_SHIFT = 16,
    /* Each way gets a run of messages, whose first few only warm the caches. With these counts, both runs cover the
     * same part of a program's step if that has 1 to 4, 6 or 8 such messages. */
    WARMING = 2,
    RUN = 8,
    USUAL_RUN = 16,
    OTHER_RUN = USUAL_RUN + RUN,
    VERDICT = OTHER_RUN + RUN,
    ROUND = 384,
};

/* Where the program's own work hides the difference, the ring is the safer way. */
static const double pull_handicap = 1.05;

struct hf_trials *hf_trials_for(uint32_t proc, uint64_t bytes)
{
    static struct hf_trials all[PEER_CLASSES][SIZE_CLASSES];
    int size_class = 63 - __builtin_clzll(bytes >> SMALLEST_CLASS_SHIFT | 1);
    return &all[proc % PEER_CLASSES][HF_MIN(size_class, SIZE_CLASSES - 1)];
}

static double pace(const struct hf_trials *trials, enum hf_way way, uint64_t now_ns)
{
    return (double)(now_ns - trials->began_ns) / (double)trials->bytes * (way == HF_BY_PULL ? pull_handicap : 1);
}

/* One loss may be chance, so it is followed by another trial at once. */
static void judge(struct hf_trials *trials, bool has_lost)
{
    if (has_lost && trials->has_lost)
        trials->usual = !trials->usual;
    trials->has_lost = has_lost && !trials->has_lost;
    if (trials->has_lost)
        trials->place = USUAL_RUN;
}

enum hf_way hf_trials_choose(struct hf_trials *trials, uint64_t bytes, uint64_t (*clock)(void))
{
    if (trials->place == USUAL_RUN + WARMING || trials->place == OTHER_RUN + WARMING) {
        trials->began_ns = clock();
        trials->bytes = 1;
    } else if (trials->place == OTHER_RUN) {
        trials->usual_ns_per_byte = pace(trials, trials->usual, clock());
    } else if (trials->place == VERDICT) {
        judge(trials, pace(trials, !trials->usual, clock()) < trials->usual_ns_per_byte);
    }
    bool is_other = trials->place >= OTHER_RUN && trials->place < VERDICT;
    trials->bytes += bytes;
    trials->place = (trials->place + 1) % ROUND;
    return is_other ? !trials->usual : trials->usual;
}
