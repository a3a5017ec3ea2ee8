/* Restricts the daemon to the network interfaces that the user chose. */
#pragma once

#include "proto/base/util.h"
#include "types.pb-c.h"

/* Keeps only the addresses of `self` that match one of the `choices`. A choice is an interface's name, which may have
 * wildcards, or a subnet such as 10.1.0.0/16. Returns false if no address is left. With no choices, keeps them all. */
bool hf_interfaces_restrict(Hf__Member *self, char *const *choices, size_t count);
