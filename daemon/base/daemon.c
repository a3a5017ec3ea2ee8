#include "daemon/base/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/ranks/reaper.h"

struct hf_timer {
    uv_timer_t handle;
    struct hf_timer **owner;
    void (*callback)(void *data);
};

enum { EXIT_LIMIT_S = 2 };

struct hf_daemon hf_daemon;
static volatile sig_atomic_t exit_status;

struct hf_cluster *hf_daemon_cluster(void)
{
    hf_cluster_set_time(hf_daemon.cluster, hf_now_ms());
    return hf_daemon.cluster;
}

static void on_timer(uv_timer_t *handle)
{
    struct hf_timer *timer = (struct hf_timer *)handle;
    hf_timer_stop(timer->owner);
    timer->callback(handle->data);
}

void hf_timer_start(struct hf_timer **timer, uint64_t delay_ms, void (*callback)(void *data), void *data)
{
    hf_timer_stop(timer);
    *timer = hf_allocate(sizeof **timer);
    **timer = (struct hf_timer){.handle.data = data, .owner = timer, .callback = callback};
    uv_update_time(hf_daemon.loop);
    uv_timer_init(hf_daemon.loop, &(*timer)->handle);
    uv_timer_start(&(*timer)->handle, on_timer, delay_ms, 0);
}

static void free_timer(uv_handle_t *handle)
{
    free(handle);
}

void hf_timer_stop(struct hf_timer **timer)
{
    if (*timer)
        uv_close((uv_handle_t *)&(*timer)->handle, free_timer);
    *timer = NULL;
}

static void exit_at_once(HF_UNUSED int number)
{
    _exit(exit_status);
}

void hf_daemon_exit(int status)
{
    hf_reaper_kill_descendants();
    /* exit waits for libuv's threads, which a dead file server or name server may hold for ever. */
    exit_status = status;
    signal(SIGALRM, exit_at_once);
    alarm(EXIT_LIMIT_S);
    exit(status);
}
