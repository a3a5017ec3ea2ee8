/* How this daemon describes itself to the others. */
#pragma once

#include <stdbool.h>

#include "types.pb-c.h"

/* Describes a new incarnation of this daemon, without a port yet. An empty `name` means the host name. */
Hf__Member *hf_identity_new(const char *name, bool with_addresses);
