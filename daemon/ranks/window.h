/* The windows that have members on this node. The daemon holds each one's shared memory, which has its locks and any
 * allocated data, until the last of those members has closed it or is gone. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/layout/window.h"
#include "rank.pb-c.h"

struct hf_window {
    uint64_t context;
    Hf__WindowFlavor flavor;
    uint32_t size;   /* of its group */
    uint64_t bytes;  /* of shared memory on this node */
    uint32_t *group; /* runs of process ids, in the order of their ranks */
    size_t n_group;
    struct hf_window_member {
        uint32_t proc, rank;
        enum { HF_WINDOW_EXPECTED, HF_WINDOW_OPEN, HF_WINDOW_CLOSED } state;
    } * members; /* those on this node */
    size_t member_count;
    void *memory; /* the locks, whose mapping keeps the rest too */
    size_t mapped_bytes;
    int fd; /* -1 once no member is expected */
};

/* Answers with `window_opened`. */
void hf_window_open(struct hf_rank *rank, const Hf__WindowOpen *request);
void hf_window_close(struct hf_rank *rank, uint64_t context);

/* Breaks the locks that the rank held, and closes its windows. */
void hf_windows_rank_gone(struct hf_rank *rank);
