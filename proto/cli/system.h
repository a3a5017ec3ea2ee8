/* Where a machine's own standing cluster keeps its settings, and whether it has one. */
#pragma once

#define HF_SYSTEM_CONFIG "/etc/holdfast/holdfastd.conf"
#define HF_SYSTEM_KEY "/etc/holdfast/key"

/* The file which shows that this machine is set up for a standing cluster, whether or not its daemon runs, or NULL. */
const char *hf_system_cluster_sign(void);
