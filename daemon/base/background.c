#include "daemon/base/background.h"

#include "daemon/base/daemon.h"

/* While work winds down, all brief work begins together at multiples of this time, which leaves gaps between. */
enum { ROUND_MS = 25 };

static size_t count;
static bool is_winding_down;

void hf_background_begin(void)
{
    count++;
}

void hf_background_end(void)
{
    count--;
}

bool hf_background_is_idle(void)
{
    return !count && !hf_daemon.loop->active_reqs.count;
}

void hf_background_wind_down(bool winds_down)
{
    is_winding_down = winds_down;
}

bool hf_background_winds_down(void)
{
    return is_winding_down;
}

uint64_t hf_background_pause_ms(void)
{
    return is_winding_down ? ROUND_MS - hf_now_ms() % ROUND_MS : 0;
}
