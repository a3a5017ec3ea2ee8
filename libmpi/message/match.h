/* The two queues of one context: posted receives and unexpected messages. Every operation takes constant amortised
 * time, with or without wildcards. The usual case, a match at the head, hashes nothing: a queue gets a hash index only
 * when none of its oldest few entries matches. */
#pragma once

#include <mpi.h>

#include "proto/base/list.h"
#include "proto/base/map.h"

/* Unexpected messages have three hash indexes: by source and tag, by tag alone, and by source alone. A receive with
 * both wildcards needs no index, since it matches the oldest message. Posted receives use only the first index. */
enum { HF_MATCH_INDEXES = 3 };

struct hf_match_entry {
    struct hf_list order;
    int source, tag;  /* in a receive, either may be a wildcard */
    unsigned indexed; /* bit i is set if the entry is in `chains[i]` */
    uint64_t serial;
    struct hf_list chains[HF_MATCH_INDEXES]; /* per index: the entries with this one's key, oldest first */
};

struct hf_match_queue {
    struct hf_list order;
    struct hf_map first_by_key;
    uint64_t serial;
    bool had_wildcards; /* an entry with a wildcard has been indexed */
};

static inline void hf_match_init(struct hf_match_queue *queue)
{
    *queue = (struct hf_match_queue){.order = HF_LIST_INIT(queue->order)};
}

static inline void hf_match_add(struct hf_match_queue *queue, struct hf_match_entry *entry)
{
    entry->indexed = 0;
    entry->serial = queue->serial++;
    hf_list_append(&queue->order, &entry->order);
}

void hf_match_unindex(struct hf_match_queue *queue, struct hf_match_entry *entry);

static inline void hf_match_remove(struct hf_match_queue *queue, struct hf_match_entry *entry)
{
    hf_list_remove(&entry->order);
    if (entry->indexed)
        hf_match_unindex(queue, entry);
}

static inline bool hf_matches(int wanted_source, int wanted_tag, int source, int tag)
{
    return (wanted_source == source || wanted_source == MPI_ANY_SOURCE) &&
           (wanted_tag == tag || wanted_tag == MPI_ANY_TAG);
}

struct hf_match_entry *hf_match_search_receives(struct hf_match_queue *queue, int source, int tag);
struct hf_match_entry *hf_match_search_messages(struct hf_match_queue *queue, int source, int tag);

/* The oldest posted receive that matches a message with this source and tag, or NULL. */
static inline struct hf_match_entry *hf_match_receive(struct hf_match_queue *queue, int source, int tag)
{
    struct hf_match_entry *head = HF_LIST_FIRST(&queue->order, struct hf_match_entry, order);
    return !head || hf_matches(head->source, head->tag, source, tag) ? head
                                                                     : hf_match_search_receives(queue, source, tag);
}

/* The oldest unexpected message that matches a receive with this source and tag, or NULL. */
static inline struct hf_match_entry *hf_match_message(struct hf_match_queue *queue, int source, int tag)
{
    struct hf_match_entry *head = HF_LIST_FIRST(&queue->order, struct hf_match_entry, order);
    return !head || hf_matches(source, tag, head->source, head->tag) ? head
                                                                     : hf_match_search_messages(queue, source, tag);
}
