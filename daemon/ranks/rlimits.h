/* A job's ranks get the resource limits of the client that submitted the job. The daemon reads the client's limits from
 * the kernel, so a client cannot claim more than the administrator gave it. */
#pragma once

#include <sys/types.h>

#include "proto/wire/archive.h"
#include "types.pb-c.h"

/* Raises the daemon's own limit on open files. Ranks do not inherit the raised limit. */
void hf_rlimits_start(void);

/* Adds the resource limits of process `pid` to `owner`, a message that must be heap-allocated. Adds none if the process
 * is gone. If `pid` is 0, adds the limits that the daemon started with. The pid is 0 for a private daemon's launcher,
 * and for a client in an outer pid namespace. */
void hf_rlimits_read(pid_t pid, Hf__Owner *owner);

/* Sets a rank's limits. Call between fork and exec, before the change of user. */
void hf_rlimits_apply(const Hf__Owner *owner);

/* hf_rlimits_restore undoes hf_rlimits_start, for a daemon that starts afresh. */
void hf_rlimits_restore(void);
void hf_rlimits_serialize(struct hf_archive *archive);
