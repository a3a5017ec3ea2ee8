/* MPI's name service. A name is unique among the jobs of one user. */
#pragma once

#include "daemon/coordinator/replica.h"

/* Why a request to publish or unpublish is refused, as text that the caller frees. NULL if it is allowed. */
char *hf_name_service_refusal(const struct hf_replica *replica, const Hf__JobRequest *request);

/* Looks up a published name in all the jobs of this job's owner. Returns NULL if none has published it. */
const Hf__Service *hf_name_service_look_up(const struct hf_replica *replica, const char *name);
