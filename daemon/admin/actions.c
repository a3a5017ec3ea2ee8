/* Draining, evicting and forgetting nodes. */
#include <stdlib.h>

#include "daemon/admin/admin.h"
#include "daemon/admin/eviction.h"
#include "daemon/cluster/nodes.h"
#include "daemon/job/events.h"

enum { NAME_LIMIT = 4096 };

char *hf_admin_drain(const char *name, const char *reason, bool evacuates)
{
    char *refusal = hf_nodes_drain(name, reason, evacuates);
    if (refusal)
        return refusal;
    name = hf_nodes_find(name)->member->name;
    hf_events_publish(HF__EVENT__KIND__NODE_DRAINED, name, "node %s was drained%s%s", name, *reason ? ": " : "",
                      reason);
    return NULL;
}

char *hf_admin_resume(const char *name)
{
    const struct hf_node *node = hf_nodes_find(name);
    bool was_drained = node && node->drained;
    char *refusal = hf_nodes_resume(name);
    if (!refusal && was_drained)
        hf_events_publish(HF__EVENT__KIND__NODE_RESUMED, node->member->name, "node %s was resumed", node->member->name);
    return refusal;
}

/* Applies the action to one node. Returns NULL, or the reason for refusing, which the caller frees. */
static char *act_on(const Hf__NodeAction *action, const char *name)
{
    if (action->kind == HF__NODE_ACTION__KIND__EVICT)
        return hf_evict(hf_nodes_find(name)->member, action->force);
    /* If the request names a node twice, the node is already forgotten the second time. That is no error. */
    if (action->kind == HF__NODE_ACTION__KIND__FORGET)
        return hf_nodes_find(name) ? hf_nodes_forget(name) : NULL;
    return action->kind == HF__NODE_ACTION__KIND__DRAIN ? hf_admin_drain(name, action->reason, action->evacuate)
                                                        : hf_admin_resume(name);
}

static char *check(const struct hf_client *client, const Hf__NodeAction *action)
{
    if (!hf_client_is_administrator(client))
        return hf_format("permission denied: only root may drain, resume, evict or forget a node");
    if (action->kind < HF__NODE_ACTION__KIND__DRAIN || action->kind > HF__NODE_ACTION__KIND__FORGET)
        return hf_format("this daemon does not know that action");
    if (action->n_names > NAME_LIMIT)
        return hf_format("one request names at most %d nodes", NAME_LIMIT);
    for (size_t i = 0; i < action->n_names; i++)
        if (!hf_nodes_find(action->names[i]))
            return hf_format("there is no node %.256s", action->names[i]);
    return NULL;
}

void hf_admin_act(struct hf_client *client, const Hf__NodeAction *action)
{
    char *refusal = check(client, action);
    for (size_t i = 0; !refusal && i < action->n_names; i++)
        refusal = act_on(action, action->names[i]);
    if (refusal)
        hf_client_refuse(client, "%s", refusal);
    else
        hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
    free(refusal);
}
