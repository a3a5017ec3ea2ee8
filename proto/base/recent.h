/* Remembers the last HF_RECENT_LIMIT ids that were added, to detect duplicates in bounded memory. A zeroed struct is
 * empty. */
#pragma once

#include "proto/base/util.h"

enum { HF_RECENT_LIMIT = 512 };

struct hf_recent {
    uint64_t *ids; /* once it is full, each new id replaces the oldest; the struct's owner frees it */
    size_t count;
    uint64_t added;
};

static inline bool hf_recent_contains(struct hf_recent recent, uint64_t id)
{
    for (size_t i = 0; i < recent.count; i++)
        if (recent.ids[i] == id)
            return true;
    return false;
}

static inline void hf_recent_add(struct hf_recent *recent, uint64_t id)
{
    if (recent->count < HF_RECENT_LIMIT)
        *HF_APPEND(recent->ids, recent->count) = id;
    else
        recent->ids[recent->added % HF_RECENT_LIMIT] = id;
    recent->added++;
}
