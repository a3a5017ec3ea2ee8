/* A window's memory: the mapping that its ranks on a node share, and the regions that this process exposes. */
#pragma once

#include "libmpi/rma/window.h"

/* What each rank tells the others when a window is made. */
struct hf_win_offer {
    uint64_t context;
    int64_t size, disp_unit;
    int64_t packed;
    uint64_t spare; /* the key of memory that the rank could use again (spares.h), or 0 */
    struct hf_readable readable;
};

/* Registers the window with the daemon, maps its shared memory, and lists this node's ranks there. With `packed`, each
 * rank's allocated memory starts where the previous rank's ends. It takes `*spare` if that will do. */
int hf_memory_open(struct hf_win *win, bool packed, const struct hf_win_offer offers[], struct hf_shared_memory *spare);

/* With `is_at_rest`, no rank uses the memory any more, and no lock in it is held. */
void hf_memory_close(struct hf_win *win, bool is_at_rest);

/* Updates what the window knows of this node's ranks, which are new processes after a restore. */
void hf_memory_restored(struct hf_win *win);

int hf_regions_add(struct hf_regions *regions, struct hf_region region);
void hf_regions_clear(struct hf_regions *regions);

/* Whether all the bytes that `target` describes lie inside `member`'s window. `target->base` is an offset into that
 * window. Only the owner of a dynamic window knows what is attached, so other ranks check just for overflow. */
bool hf_member_covers(const struct hf_member *member, const struct hf_cursor *target);
