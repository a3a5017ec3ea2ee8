/* Has every member take one step of a change of key (Rekey in admin.proto), for `holdfast rekey`. */
#include <stdlib.h>

#include "daemon/admin/admin.h"
#include "daemon/base/background.h"

enum { LOOK_MS = 20, LIMIT_MS = 8000 };

static struct {
    struct hf_client *client;
    Hf__Rekey *step;
    struct hf_map asked, done; /* by daemon */
    uint64_t until_ms;
    struct hf_timer *timer;
} pass;

void hf_rekey_cancel(const struct hf_client *client)
{
    if (client != pass.client)
        return;
    hf_timer_stop(&pass.timer);
    hf_message_free(pass.step);
    hf_map_clear(&pass.asked);
    hf_map_clear(&pass.done);
    pass.client = NULL;
    hf_background_end();
}

static void fail(const char *node, const char *problem)
{
    hf_client_refuse(pass.client, "on %s: %s", node, problem);
    hf_rekey_cancel(pass.client);
}

/* Daemons that join meanwhile are asked too. */
static void look(HF_UNUSED void *data)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    const Hf__Member *awaited = NULL;
    for (int place = 0; place < view->count + view->absent_count; place++) {
        const Hf__Member *member = view->members[place];
        awaited = hf_map_get(&pass.done, member->id) ? awaited : member;
        if (place < view->count && !hf_map_add(&pass.asked, member->id, &pass))
            hf_cluster_send(hf_daemon_cluster(), member->id, HF_NODE_MESSAGE(REKEY, .rekey = pass.step));
    }
    if (!awaited) {
        hf_client_send(pass.client, HF_REPLY(DONE, .done = HF_EMPTY));
        hf_rekey_cancel(pass.client);
    } else if (hf_now_ms() >= pass.until_ms) {
        fail(awaited->name, "no answer came; run this again once the node is up or down");
    } else {
        hf_timer_start(&pass.timer, LOOK_MS, look, NULL);
    }
}

void hf_rekey_take_answer(uint64_t from, const Hf__Rekey *answer)
{
    const Hf__Member *member = hf_view_member(hf_daemon.cluster->view, from);
    if (!pass.client || answer->number != pass.step->number || !member)
        return;
    if (*answer->problem)
        fail(member->name, answer->problem);
    else
        hf_map_put(&pass.done, from, &pass);
}

void hf_rekey_begin(struct hf_client *client, const Hf__Rekey *step)
{
    const char *refusal = !hf_client_is_administrator(client) ? "permission denied: only root may change the key"
                          : !hf_daemon.is_standing            ? "only a standing cluster has a key to change"
                          : hf_daemon.cluster->standing != HF_RUNNING ? "this node is not in touch with its cluster"
                          : pass.client                               ? "another change of key is under way"
                                                                      : NULL;
    if (refusal) {
        hf_client_refuse(client, "%s", refusal);
        return;
    }
    hf_background_begin();
    pass.client = client;
    pass.step = hf_message_copy(step);
    pass.step->number = hf_random_id();
    pass.until_ms = hf_now_ms() + LIMIT_MS;
    look(NULL);
}
