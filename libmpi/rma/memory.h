/* A window's memory: what its node's members share, and what this process exposes. */
#pragma once

#include "libmpi/rma/window.h"

/* What each member tells the others when a window is made. */
struct hf_win_offer {
    uint64_t context;
    int64_t size, disp_unit;
    int64_t packed;
    struct hf_readable readable;
};

/* Registers the window with the daemon, maps its memory, and lists this node's members there. With `packed`, each
 * allocated part starts where the one before ends. */
int hf_memory_open(struct hf_win *win, bool packed, const struct hf_win_offer offers[]);
void hf_memory_close(struct hf_win *win);

void hf_regions_add(struct hf_regions *regions, struct hf_region region);
void hf_regions_clear(struct hf_regions *regions);

/* Whether every byte of `target`, whose base is an offset into the member's part, is in the window. For a dynamic
 * window only the member itself can tell, and others get true. */
bool hf_member_covers(const struct hf_member *member, const struct hf_cursor *target);
