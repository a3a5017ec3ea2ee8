#include "libmpi/message/match.h"

enum index { EXACT, BY_TAG, BY_SOURCE };

/* A linear search of this many entries costs less than adding them to the hash index. */
enum { SHORT_QUEUE = 12 };

static uint64_t key_of(int source, int tag)
{
    return (uint64_t)(uint32_t)source << 32 | (uint32_t)tag;
}

static uint64_t key_in(enum index index, const struct hf_match_entry *entry)
{
    return key_of(index == BY_TAG ? MPI_ANY_SOURCE : entry->source, index == BY_SOURCE ? MPI_ANY_TAG : entry->tag);
}

static struct hf_match_entry *entry_at(struct hf_list *order)
{
    return HF_CONTAINER(order, struct hf_match_entry, order);
}

/* Adds the queue's missing entries to the hash index `index`. The missing entries are always the newest in the
 * queue. */
static void bring_up_to_date(struct hf_match_queue *queue, enum index index)
{
    struct hf_list *at = queue->order.previous;
    while (at != &queue->order && !(entry_at(at)->indexed & 1u << index))
        at = at->previous;
    while ((at = at->next) != &queue->order) {
        struct hf_match_entry *entry = entry_at(at),
                              *first = hf_map_add(&queue->first_by_key, key_in(index, entry), entry);
        entry->indexed |= 1u << index;
        queue->had_wildcards |= entry->source == MPI_ANY_SOURCE || entry->tag == MPI_ANY_TAG;
        hf_list_init(&entry->chains[index]);
        if (first)
            hf_list_append(&first->chains[index], &entry->chains[index]);
    }
}

void hf_match_unindex(struct hf_match_queue *queue, struct hf_match_entry *entry)
{
    for (enum index index = EXACT; index <= BY_SOURCE; index++) {
        if (!(entry->indexed & 1u << index))
            continue;
        struct hf_list *chain = &entry->chains[index];
        uint64_t key = key_in(index, entry);
        if (hf_list_empty(chain))
            hf_map_remove(&queue->first_by_key, key);
        else if (hf_map_get(&queue->first_by_key, key) == entry)
            hf_map_put(&queue->first_by_key, key, HF_CONTAINER(chain->next - index, struct hf_match_entry, chains));
        hf_list_remove(chain);
    }
    entry->indexed = 0;
}

/* Searches the oldest SHORT_QUEUE entries linearly, or none if the queue has a hash index. Returns false if the caller
 * must go on to search the index. Otherwise `*found` is the match, or NULL if the queue has no match. */
static inline bool scan(struct hf_match_queue *queue, bool of_receives, int source, int tag,
                        struct hf_match_entry **found)
{
    struct hf_list *at = queue->order.next;
    for (int left = queue->first_by_key.count ? 0 : SHORT_QUEUE; left && at != &queue->order; left--, at = at->next) {
        struct hf_match_entry *entry = *found = entry_at(at);
        if (of_receives ? hf_matches(entry->source, entry->tag, source, tag)
                        : hf_matches(source, tag, entry->source, entry->tag))
            return true;
    }
    *found = NULL;
    return at == &queue->order;
}

struct hf_match_entry *hf_match_search_receives(struct hf_match_queue *queue, int source, int tag)
{
    struct hf_match_entry *oldest;
    if (scan(queue, true, source, tag, &oldest))
        return oldest;
    bring_up_to_date(queue, EXACT);
    const uint64_t keys[] = {key_of(source, tag), key_of(MPI_ANY_SOURCE, tag), key_of(source, MPI_ANY_TAG),
                             key_of(MPI_ANY_SOURCE, MPI_ANY_TAG)};

    for (size_t i = 0; i < (queue->had_wildcards ? HF_COUNT_OF(keys) : 1); i++) {
        struct hf_match_entry *entry = hf_map_get(&queue->first_by_key, keys[i]);
        if (entry && (!oldest || entry->serial < oldest->serial))
            oldest = entry;
    }
    return oldest;
}

struct hf_match_entry *hf_match_search_messages(struct hf_match_queue *queue, int source, int tag)
{
    struct hf_match_entry *oldest;
    if (scan(queue, false, source, tag, &oldest))
        return oldest;
    bring_up_to_date(queue, source == MPI_ANY_SOURCE ? BY_TAG : tag == MPI_ANY_TAG ? BY_SOURCE : EXACT);
    return hf_map_get(&queue->first_by_key, key_of(source, tag));
}
