/* How this daemon describes itself to the others. */
#pragma once

#include <stdbool.h>

#include "types.pb-c.h"

/* Returns the Member that describes this run of the daemon, with a new id and no port yet. An empty `name` means the
 * host name. */
Hf__Member *hf_identity_new(const char *name, bool with_addresses);
