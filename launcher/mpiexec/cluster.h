/* Starts and talks to a private cluster, which has a daemon on each of the job's hosts, and always one on this machine.
 * mpiexec speaks the control protocol over each daemon's standard input and output, so the cluster's key never appears
 * in a command line or an environment. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

struct hf_node;

struct hf_cluster_listener {
    /* Called when all daemons are up and know each other. `home` is the daemon on this machine. */
    void (*formed)(struct hf_node *home);
    /* `reply` delivers a daemon's reply, and `silent` reports that the connection to a daemon is lost. Neither is
     * called before `formed`. */
    void (*reply)(struct hf_node *node, const Hf__Reply *reply);
    void (*silent)(struct hf_node *node);
};

/* Starts the daemons. Unreachable hosts are dropped if the others have enough slots. If the cluster cannot be formed,
 * says why and exits. */
void hf_cluster_start(struct hf_options *options, const struct hf_cluster_listener *listener);

void hf_node_send(struct hf_node *node, const Hf__Request *request);

/* Sends a request to `node`, which must be this machine's daemon. Also passes the descriptor `fd`, unless it is -1. */
void hf_node_send_fd(struct hf_node *node, const Hf__Request *request, int fd);

/* The next daemon after `node` that is still connected, or NULL. */
struct hf_node *hf_node_next(const struct hf_node *node);

/* Ends the daemons, and exits when they are gone. */
void hf_cluster_exit(int status);
