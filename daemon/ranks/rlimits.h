/* The submitter's resource limits go with a job. The daemon reads them from the kernel, as it does the user's ids, so a
 * client cannot claim more than the administrator gave it. */
#pragma once

#include <sys/types.h>

#include "types.pb-c.h"

/* Raises the daemon's own limit on descriptors, which ranks do not inherit. */
void hf_rlimits_start(void);

/* Adds the limits of a process to `owner`, which is on the heap, or none if the process is gone. A pid of 0, as for a
 * private daemon's launcher or a client in an outer pid namespace, stands for those that the daemon was started with.
 */
void hf_rlimits_read(pid_t pid, Hf__Owner *owner);

/* For a child between fork and exec, before it becomes the user. */
void hf_rlimits_apply(const Hf__Owner *owner);
