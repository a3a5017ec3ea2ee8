/* Joins the protocols to the loop, the network and the jobs. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Sets the callbacks through which lower folders reach higher ones. Call it first. */
void hf_node_wire(void);

/* Makes `hf_daemon.cluster`. `on_standing` is told of each change, after the jobs have been. */
void hf_node_start(struct hf_cluster_settings settings,
                   void (*on_standing)(enum hf_standing standing, const char *reason));

/* Only before there is a view. */
void hf_node_configure(struct hf_cluster_settings settings);
