#pragma once

#include "launcher/holdfast/clusters.h"

/* Moves the cluster's jobs off the named nodes, which have been drained. Returns the command's exit status. */
int hf_evacuate(struct hf_cluster *cluster, char *const *names, size_t count);
