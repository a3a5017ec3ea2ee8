/* The default paths of a standing cluster's settings, and a test for whether this machine is set up for such a
 * cluster. */
#pragma once

#define HF_SYSTEM_CONFIG "/etc/holdfast/holdfastd.conf"
#define HF_SYSTEM_KEY "/etc/holdfast/key"

/* Returns the path of a file which shows that this machine is set up for a standing cluster, or NULL if there is none.
 * The daemon need not be running. */
const char *hf_system_cluster_sign(void);
