/* A window's memory: the mapping that its ranks on a node share, and the regions that this process exposes. */
#pragma once

#include "libmpi/rma/window.h"

/* What each rank tells the others when a window is made. */
struct hf_win_offer {
    uint64_t context;
    int64_t size, disp_unit;
    int64_t packed;
    struct hf_readable readable;
};

/* Registers the window with the daemon, maps its shared memory, and lists this node's ranks there. With `packed`, each
 * rank's allocated memory starts where the previous rank's ends. */
int hf_memory_open(struct hf_win *win, bool packed, const struct hf_win_offer offers[]);
void hf_memory_close(struct hf_win *win);

/* Updates what the window knows of this node's ranks, which are new processes after a restore. */
void hf_memory_restored(struct hf_win *win);

void hf_regions_add(struct hf_regions *regions, struct hf_region region);
void hf_regions_clear(struct hf_regions *regions);

/* Whether all the bytes that `target` describes lie inside `member`'s window. `target->base` is an offset into that
 * window. Only the owner of a dynamic window knows what is attached, so other ranks check just for overflow. */
bool hf_member_covers(const struct hf_member *member, const struct hf_cursor *target);
