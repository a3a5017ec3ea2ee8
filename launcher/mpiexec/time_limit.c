#include "launcher/mpiexec/time_limit.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "launcher/mpiexec/console.h"
#include "launcher/mpiexec/session.h"
#include "launcher/mpiexec/standing.h"
#include "proto/base/installed.h"
#include "proto/loop/agent.h"

enum {
    STATUS_TIMED_OUT = 124, /* the same exit status as timeout(1) uses */
    REPORT_LIMIT_MS = 10 * 1000,
};

static uint64_t time_limit_ms, left_ms; /* the latter is 0 unless the timer is paused */
static uv_timer_t timer;
static uv_process_t reporter;
static bool is_overdue, reporting, cancelled;

static void cancel(HF_UNUSED uv_timer_t *overdue)
{
    if (reporting)
        uv_process_kill(&reporter, SIGKILL);
    if (!cancelled)
        raise(SIGTERM);
    cancelled = true;
}

static void on_reported(HF_UNUSED uv_process_t *process, HF_UNUSED int64_t status, HF_UNUSED int signal_number)
{
    reporting = false;
    cancel(NULL);
}

static void report_waits(HF_UNUSED void *data)
{
    char *program = hf_program_beside("holdfast"), *job = hf_format("%" PRIx64, hf_session_job());
    char *argv[] = {program, "why", job, hf_standing_is_used() ? NULL : "--private", NULL};
    uv_stdio_container_t streams[] = {
        {UV_IGNORE, {0}}, {UV_INHERIT_FD, {.fd = STDERR_FILENO}}, {UV_INHERIT_FD, {.fd = STDERR_FILENO}}};
    uv_process_options_t options = {
        .exit_cb = on_reported, .file = program, .args = argv, .stdio_count = 3, .stdio = streams};
    reporting = hf_session_job() && !cancelled && !uv_spawn(uv_default_loop(), &reporter, &options);
    if (!reporting)
        cancel(NULL);
    free(program);
    free(job);
}

static void on_overdue(HF_UNUSED uv_timer_t *overdue)
{
    is_overdue = true;
    if (!hf_console_fix_status(STATUS_TIMED_OUT))
        return;
    hf_console_say("the time limit of %g s has passed; ending the job", (double)time_limit_ms / 1000);
    hf_console_write(STDERR_FILENO, NULL, 0, report_waits, NULL);
    uv_timer_start(&timer, cancel, REPORT_LIMIT_MS, 0);
}

void hf_time_limit_pause(void)
{
    if (!uv_is_active((uv_handle_t *)&timer) || is_overdue)
        return;
    left_ms = HF_MAX(uv_timer_get_due_in(&timer), 1);
    uv_timer_stop(&timer);
}

void hf_time_limit_resume(void)
{
    if (left_ms)
        uv_timer_start(&timer, on_overdue, left_ms, 0);
    left_ms = 0;
}

void hf_time_limit_start(Hf__JobSpec *spec)
{
    left_ms = time_limit_ms = spec->detach ? 0 : spec->time_limit_ms;
    spec->time_limit_delay_ms = spec->detach ? 0 : 2 * REPORT_LIMIT_MS;
    uv_timer_init(uv_default_loop(), &timer);
    if (!spec->queue || !hf_standing_is_used())
        hf_time_limit_resume();
}

bool hf_time_limit_has_passed(void)
{
    return is_overdue;
}
