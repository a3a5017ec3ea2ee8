/* The commands that maintain a standing cluster's daemons: keygen, rekey and upgrade. They print nothing on success. */
#include <libgen.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "launcher/holdfast/clusters.h"
#include "proto/cli/ranges.h"
#include "proto/layout/key.h"

/* This is longer than a daemon waits for a quiet moment twice, and for its new program's trial. */
enum { UPGRADE_LIMIT_MS = 180 * 1000 };

static void warn_of_down_nodes(const Hf__Report *overview, const char *what)
{
    const char **down = NULL;
    size_t count = 0;
    for (size_t i = 0; i < overview->n_nodes; i++)
        if (overview->nodes[i]->state == HF__NODE_INFO__STATE__DOWN)
            *HF_APPEND(down, count) = overview->nodes[i]->name;
    if (count)
        hf_warn("%s the nodes that are down: %s", what, hf_fold_names(down, count));
}

int hf_command_keygen(void)
{
    char *folder = hf_format("%s", hf_arguments.operands[0]);
    /* Create the key's directory, since a new machine may lack /etc/holdfast. All users must be able to read the
     * directory, whatever root's umask is. */
    mode_t mask = umask(0);
    mkdir(dirname(folder), 0755);
    umask(mask);
    free(folder);
    char *problem = hf_key_file_create(hf_arguments.operands[0]);
    if (problem)
        hf_die("%s", problem);
    return 0;
}

int hf_command_rekey(void)
{
    uint8_t key[HF_KEY_BYTES];
    char *problem = hf_key_file_read(hf_arguments.operands[0], key);
    if (problem)
        hf_die("%s", problem);
    struct hf_connection *connection = hf_standing_connection();
    Hf__Rekey *request = HF_MESSAGE(Rekey, rekey, .key = {sizeof key, key});
    for (; request->step <= HF__REKEY__STEP__FINISH; request->step++)
        hf_connection_ask(connection, HF_REQUEST(REKEY, .rekey = request));
    warn_of_down_nodes(hf_clusters_require(HF_UNFINISHED_JOBS).all->overview, "copy the new key to");
    return 0;
}

/* Returns whether the node runs its new program. */
static bool upgrade(struct hf_connection *connection, char *node)
{
    hf_connection_send(connection, HF_REQUEST(UPGRADE, .upgrade = HF_MESSAGE(Upgrade, upgrade, .node = node)));
    Hf__Reply *reply;
    while ((reply = hf_connection_receive(connection, UPGRADE_LIMIT_MS)) && reply->body_case == HF__REPLY__BODY_EVENT) {
        hf_warn("%s: %s", node, reply->event->text);
        hf_message_free(reply);
    }
    bool is_done = reply && reply->body_case == HF__REPLY__BODY_DONE;
    if (!reply)
        hf_warn("%s: the daemon at %s %s", node, connection->path, connection->problem);
    else if (reply->body_case == HF__REPLY__BODY_REFUSAL)
        hf_warn("%s: %s", node, reply->refusal->reason);
    hf_message_free(reply);
    return is_done;
}

static void require_node(const Hf__Report *overview, const char *name)
{
    for (size_t i = 0; i < overview->n_nodes; i++)
        if (!strcasecmp(overview->nodes[i]->name, name))
            return;
    hf_die("there is no node %.256s", name);
}

int hf_command_upgrade(void)
{
    struct hf_connection *connection = hf_standing_connection();
    Hf__Query *query = HF_MESSAGE(Query, query, .without_finished = true);
    const Hf__Report *overview = hf_connection_ask(connection, HF_REQUEST(QUERY, .query = query))->report;
    char **names = NULL;
    size_t count = 0;
    for (char **operand = hf_arguments.operands; *operand; operand++)
        hf_unfold_names(*operand, &names, &count);
    for (size_t i = 0; i < count; i++)
        require_node(overview, names[i]);
    for (size_t i = 0; !hf_arguments.operand_count && i < overview->n_nodes; i++)
        if (overview->nodes[i]->state != HF__NODE_INFO__STATE__DOWN)
            *HF_APPEND(names, count) = overview->nodes[i]->name;
    if (!count)
        hf_die("the cluster has not formed; SIGHUP has a daemon that waits for it read its settings anew");
    for (size_t i = 0; i < count; i++) {
        if (upgrade(connection, names[i]))
            continue;
        if (i + 1 < count)
            hf_warn("these nodes were left as they are: %s",
                    hf_fold_names((const char **)names + i + 1, count - i - 1));
        return HF_STATUS_FAILED;
    }
    if (!hf_arguments.operand_count)
        warn_of_down_nodes(overview, "left out");
    return 0;
}
