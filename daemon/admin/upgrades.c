/* The side of an upgrade at the daemon that `holdfast upgrade` talks to. The upgraded daemon always answers, or else
 * leaves the view. */
#include "daemon/admin/admin.h"

#include "daemon/cluster/nodes.h"

void hf_upgrades_ask(struct hf_client *client, const char *name)
{
    const struct hf_node *node = hf_nodes_find(name);
    if (!hf_client_is_administrator(client)) {
        hf_client_refuse(client, "permission denied: only root may upgrade a daemon");
    } else if (!hf_daemon.is_standing) {
        hf_client_refuse(client, "only a standing cluster's daemons can be upgraded");
    } else if (hf_daemon.cluster->standing != HF_RUNNING) {
        hf_client_refuse(client,
                         "this node is not in touch with its cluster; SIGHUP reloads a daemon that waits for it");
    } else if (!node) {
        hf_client_refuse(client, "there is no node %.256s", name);
    } else if (!hf_view_is_present(hf_daemon.cluster->view, node->member->id)) {
        hf_client_refuse(client, "%s is down or silent", node->member->name);
    } else if (client->upgraded_node) {
        hf_client_refuse(client, "this connection already waits for an upgrade");
    } else {
        client->upgraded_node = node->member->id;
        Hf__Upgrade *request = HF_MESSAGE(Upgrade, upgrade, .number = client->upgrade = hf_random_id());
        hf_cluster_send(hf_daemon_cluster(), node->member->id, HF_NODE_MESSAGE(UPGRADE, .upgrade = request));
    }
}

void hf_upgrades_take_answer(uint64_t from, const Hf__Upgrade *answer)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (client->upgraded_node != from || client->upgrade != answer->number)
            continue;
        client->upgraded_node = 0;
        Hf__Event *warning = HF_MESSAGE(Event, event, .kind = HF__EVENT__KIND__WARNING, .text = answer->kept_settings);
        if (*answer->kept_settings)
            hf_client_send(client, HF_REPLY(EVENT, .event = warning));
        if (*answer->problem)
            hf_client_refuse(client, "it keeps its old program and settings: %s", answer->problem);
        else
            hf_client_send(client, HF_REPLY(DONE, .done = HF_EMPTY));
    }
}

void hf_upgrades_view_changed(void)
{
    HF_LIST_EACH (client, hf_clients_all(), struct hf_client, link) {
        if (client->upgraded_node && !hf_view_is_present(hf_daemon.cluster->view, client->upgraded_node)) {
            hf_client_refuse(client, "its daemon was lost during the upgrade");
            client->upgraded_node = 0;
        }
    }
}
