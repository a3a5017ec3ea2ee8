/* Carries a job's ranks on this node, and all that the daemon keeps for them, across an upgrade. */
#pragma once

#include "daemon/job/job.h"

void hf_ranks_serialize(struct hf_archive *archive, struct hf_job *job);
