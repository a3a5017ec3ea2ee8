/* Counts the work that cannot be carried across an upgrade: that of other threads, and queries that await answers. The
 * upgrade waits for a moment without any, and *winds down* the work that would otherwise never pause. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Work in libuv's thread pool needs no such calls. */
void hf_background_begin(void);
void hf_background_end(void);
bool hf_background_is_idle(void);

void hf_background_wind_down(bool winds_down);
/* If so, long work that can wait must not begin. */
bool hf_background_winds_down(void);
/* How long brief work should wait before its next round. It is 0 unless work is winding down. */
uint64_t hf_background_pause_ms(void);
