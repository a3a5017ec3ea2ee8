/* How this daemon describes itself to the others. */
#pragma once

#include <stdbool.h>

#include "types.pb-c.h"

/* A new incarnation, without a port yet. An empty name stands for the host's. */
Hf__Member *hf_identity_new(const char *name, bool with_addresses);
