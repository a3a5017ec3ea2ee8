/* Restricts the daemon to the network interfaces that the user chose. */
#pragma once

#include "proto/base/util.h"
#include "types.pb-c.h"

/* Keeps only the addresses of `self` that one of the choices covers: an interface's name, which may have wildcards,
 * or a subnet such as 10.1.0.0/16. Returns false if none is left. Without choices it keeps all. */
bool hf_interfaces_restrict(Hf__Member *self, char *const *choices, size_t count);
