#include "daemon/admin/eviction.h"

#include <stdlib.h>

#include "daemon/base/background.h"
#include "daemon/checkpoint/handover.h"

enum { FIRST_ANSWER_MS = 500, LOOK_MS = 20 };

struct eviction {
    uint64_t node;
    struct hf_timer *timer;
};

static struct hf_map evictions;
static uint64_t *askers;
static size_t asker_count;

static void declare_dead(void *data)
{
    struct eviction *eviction = data;
    hf_cluster_dismiss(hf_daemon_cluster(), eviction->node);
    hf_cluster_declare_dead(hf_daemon_cluster(), eviction->node, false);
    free(hf_map_remove(&evictions, eviction->node));
    hf_background_end();
}

void hf_eviction_defer(uint64_t node)
{
    struct eviction *eviction = hf_map_get(&evictions, node);
    if (eviction)
        hf_timer_start(&eviction->timer, HF_MAX(hf_daemon.cluster->settings.node_timeout_ms, FIRST_ANSWER_MS),
                       declare_dead, eviction);
}

static void leave_once_handed_over(HF_UNUSED void *data)
{
    static struct hf_timer *timer;
    if (hf_handover_is_done()) {
        hf_cluster_dismiss(hf_daemon_cluster(), hf_daemon.self->id);
        return;
    }
    for (size_t i = 0; i < asker_count; i++)
        if (askers[i] != hf_daemon.self->id)
            hf_cluster_send(hf_daemon_cluster(), askers[i], HF_NODE_MESSAGE(HANDING_OVER, .handing_over = HF_EMPTY));
    hf_timer_start(&timer, LOOK_MS, leave_once_handed_over, NULL);
}

void hf_eviction_leave(uint64_t asker)
{
    *HF_APPEND(askers, asker_count) = asker;
    hf_background_begin(); /* it ends with this incarnation */
    leave_once_handed_over(NULL);
}

char *hf_evict(const Hf__Member *node, bool force)
{
    enum hf_standing standing = hf_daemon.cluster ? hf_daemon.cluster->standing : HF_FORMING;
    if (standing == HF_FORMING)
        return hf_format("the cluster has not formed");
    if (!hf_view_has(hf_daemon.cluster->view, node->id))
        return NULL;
    if (standing != HF_RUNNING && !force)
        return hf_format("this side is paused, and the other may be going on without it; if %s is surely dead, "
                         "add --force",
                         node->name);
    if (force) {
        hf_cluster_dismiss(hf_daemon_cluster(), node->id);
        hf_cluster_declare_dead(hf_daemon_cluster(), node->id, true);
    } else if (node->id == hf_daemon.self->id) {
        hf_eviction_leave(node->id);
    } else if (!hf_map_get(&evictions, node->id)) {
        struct eviction *eviction = hf_duplicate(&(struct eviction){.node = node->id}, sizeof *eviction);
        hf_background_begin();
        hf_map_put(&evictions, node->id, eviction);
        hf_cluster_send(hf_daemon_cluster(), node->id, HF_NODE_MESSAGE(LEAVE, .leave = HF_EMPTY));
        hf_timer_start(&eviction->timer, FIRST_ANSWER_MS, declare_dead, eviction);
    }
    return NULL;
}
