/* Which ranks go where. */
#pragma once

#include "daemon/protocol/view.h"
#include "job.pb-c.h"

/* Returns a message that the caller frees, or NULL and a `*problem` that the caller frees. */
Hf__Launch *hf_place(const Hf__JobSpec *spec, const struct hf_view *view, char **problem);
