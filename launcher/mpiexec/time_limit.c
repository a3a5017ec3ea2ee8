#include "launcher/mpiexec/time_limit.h"

#include <signal.h>

#include "launcher/mpiexec/console.h"

/* As timeout(1) gives. */
enum { STATUS_TIMED_OUT = 124 };

static uint64_t time_limit_ms;

static void on_overdue(HF_UNUSED uv_timer_t *timer)
{
    if (!hf_console_fix_status(STATUS_TIMED_OUT))
        return;
    hf_console_say("the time limit of %g s has passed; ending the job", (double)time_limit_ms / 1000);
    raise(SIGTERM);
}

void hf_time_limit_start(uint64_t limit_ms)
{
    static uv_timer_t timer;
    time_limit_ms = limit_ms;
    uv_timer_init(uv_default_loop(), &timer);
    if (limit_ms)
        uv_timer_start(&timer, on_overdue, limit_ms, 0);
}
