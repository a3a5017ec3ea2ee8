/* A private cluster: one daemon for each host, and always one here. mpiexec speaks the control protocol with each
 * over its standard input and output, so the key is never in a command line or an environment. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

struct hf_node;

struct hf_cluster_listener {
    /* All daemons are up and know each other. `home` is the one on this machine. */
    void (*formed)(struct hf_node *home);
    /* After that: a reply, and a daemon that can no longer be heard. */
    void (*reply)(struct hf_node *node, const Hf__Reply *reply);
    void (*silent)(struct hf_node *node);
};

/* Hosts that cannot be reached leave the plan, if it has room to spare. If the cluster cannot be formed, says why and
 * exits. */
void hf_cluster_start(struct hf_options *options, const struct hf_cluster_listener *listener);

void hf_node_send(struct hf_node *node, const Hf__Request *request);

/* For `home`. `fd` goes with the request, unless it is -1. */
void hf_node_send_fd(struct hf_node *node, const Hf__Request *request, int fd);

/* The next daemon after `node` that can still be heard, or NULL. */
struct hf_node *hf_node_next(const struct hf_node *node);

/* Ends the daemons, and exits when they are gone. */
void hf_cluster_exit(int status);
