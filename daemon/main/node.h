/* Connects the protocols' state machines to the event loop, the network and the jobs. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Sets the callbacks from the daemon's lower layers to its higher ones. Call it before the other functions here. */
void hf_node_wire(void);

/* Creates `hf_daemon.cluster`, the protocols' state. `on_standing` is called when the daemon's state (forming, running,
 * paused or out of the cluster) changes, after the jobs have been told of the change. */
void hf_node_start(struct hf_cluster_settings settings,
                   void (*on_standing)(enum hf_standing standing, const char *reason));

/* Sets the node timeout and the pause limit. Call it only before the daemon has a view. */
void hf_node_configure(struct hf_cluster_settings settings);
/* Call once an upgrade has loaded the state. */
void hf_node_resume(void);
