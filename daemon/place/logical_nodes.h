/* Places the ranks of a job that is restored from a snapshot. Ranks that shared a node when the job began form a
 * logical node. They move together, since they may share a window's memory, and their collectives count on their being
 * near. */
#pragma once

#include "daemon/place/hosts.h"

/* Returns NULL, or an error message that the caller frees. */
char *hf_place_logical_nodes(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch);
