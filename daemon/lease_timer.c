#include "daemon/lease_timer.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#include "daemon/job/board.h"

enum { STOP_AGAIN_MS = 100, LONGEST_WAIT_MS = 60 * 1000 };

static struct {
    _Atomic uint64_t deadline_ms;
    _Atomic bool has_stopped;
} * shared;

uint64_t hf_lease_timer_deadline_ms(void)
{
    const struct hf_cluster *cluster = hf_daemon.cluster;
    bool evictable = cluster->view && cluster->view->count > 1;
    return evictable ? cluster->lease_until_ms + cluster->settings.node_timeout_ms / 6 : 0;
}

bool hf_lease_timer_prepare(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared != MAP_FAILED;
}

void hf_lease_timer_await(int fd, const struct hf_map *groups)
{
    int wait_ms;
    do {
        uint64_t now_ms = hf_now_ms(), deadline_ms = shared->deadline_ms;
        if (!groups->count) {
            wait_ms = -1;
        } else if (!deadline_ms || now_ms < deadline_ms) {
            /* A lone daemon may get company. */
            wait_ms = deadline_ms ? (int)HF_MIN(deadline_ms - now_ms, LONGEST_WAIT_MS) : HF_DEFAULT_NODE_TIMEOUT_MS / 3;
        } else {
            HF_MAP_EACH (group, groups, void)
                kill(-(pid_t)(intptr_t)group, SIGSTOP);
            shared->has_stopped = true;
            wait_ms = STOP_AGAIN_MS;
        }
    } while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) <= 0);
}

void hf_lease_timer_tick(void)
{
    if (!shared)
        return;
    shared->deadline_ms = hf_lease_timer_deadline_ms();
    if (hf_daemon.cluster->standing != HF_RUNNING || hf_now_ms() >= hf_daemon.cluster->lease_until_ms ||
        !atomic_exchange(&shared->has_stopped, false))
        return;
    HF_LIST_EACH (job, hf_jobs_unfinished(), struct hf_job, link)
        hf_board_continue_ranks(job);
}
