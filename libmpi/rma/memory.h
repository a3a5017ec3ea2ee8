/* A window's memory: what its node's members share, and what this process exposes. */
#pragma once

#include "libmpi/rma/window.h"

/* Registers the window with the daemon, maps its memory, and tells each member of this node where its part is. With
 * `packed`, each allocated part starts where the one before ends. */
int hf_memory_open(struct hf_win *win, bool packed);
void hf_memory_close(struct hf_win *win);

void hf_regions_add(struct hf_regions *regions, struct hf_region region);
void hf_regions_clear(struct hf_regions *regions);

/* Whether every byte of `target`, whose base is an offset into the member's part, is in the window. For a dynamic
 * window only the member itself can tell, and others get true. */
bool hf_member_covers(const struct hf_member *member, const struct hf_cursor *target);
