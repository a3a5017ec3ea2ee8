/* The RMA windows that have ranks ("members") on this node. The daemon holds each window's shared memory, with its
 * locks and any allocated data, until the last of those ranks has closed the window or is gone. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/layout/window.h"
#include "proto/wire/archive.h"
#include "rank.pb-c.h"

struct hf_window {
    uint64_t key; /* as in WindowOpen */
    Hf__WindowFlavor flavor;
    uint32_t size;   /* the size of the window's group */
    uint64_t bytes;  /* the size of its shared memory on this node */
    uint32_t *group; /* runs of process ids, in the order of their ranks */
    size_t n_group;
    struct hf_window_member {
        uint32_t proc, rank;
        enum { HF_WINDOW_EXPECTED, HF_WINDOW_OPEN, HF_WINDOW_CLOSED } state;
    } * members; /* the group's ranks on this node */
    size_t member_count;
    void *memory; /* maps only the window's locks, but that keeps the whole memfd alive */
    size_t mapped_bytes;
    int fd; /* the memfd, which may be -1 once every rank here has opened the window or is gone */
};

/* Opens the window for the rank, creating it if need be, and sends the rank the window's memfd or an error. */
void hf_window_open(struct hf_rank *rank, const Hf__WindowOpen *request);
void hf_window_close(struct hf_rank *rank, uint64_t key);

/* Releases the window locks that the rank held, and closes its windows. Call when the rank has died or finalized. */
void hf_windows_rank_gone(struct hf_rank *rank);

void hf_windows_serialize(struct hf_archive *archive, struct hf_job *job);
