#include "daemon/base/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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

uint64_t hf_wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void on_closed(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

void hf_close_later(int fd)
{
    if (fd >= 0)
        uv_fs_close(hf_daemon.loop, hf_allocate(sizeof(uv_fs_t)), fd, on_closed);
}

static void exit_at_once(HF_UNUSED int number)
{
    _exit(exit_status);
}

void hf_daemon_exit(int status)
{
    if (hf_daemon.before_exit)
        hf_daemon.before_exit();
    /* Put a time limit on exit(), which waits for libuv's threads. An unresponsive file server or DNS server may block
     * one of them for ever. */
    exit_status = status;
    signal(SIGALRM, exit_at_once);
    alarm(EXIT_LIMIT_S);
    exit(status);
}

void hf_timer_serialize(struct hf_archive *archive, const char *name, struct hf_timer **timer,
                        void (*callback)(void *data), void *data)
{
    uint64_t now_ms = hf_now_ms();
    uint64_t due_ms = *timer && (*timer)->callback == callback ? now_ms + uv_timer_get_due_in(&(*timer)->handle) : 0;
    hf_archive_number(archive, name, &due_ms, sizeof due_ms);
    if (due_ms && hf_archive_loads(archive))
        hf_timer_start(timer, due_ms - HF_MIN(due_ms, now_ms), callback, data);
}

int hf_poll_fd(const uv_poll_t *poll)
{
    int fd = -1;
    if (poll && poll->loop)
        uv_fileno((const uv_handle_t *)poll, &fd);
    return fd;
}
