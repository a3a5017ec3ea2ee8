/* The connection to a standing cluster, through the control socket of this machine's daemon. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

/* Returns false if the job is to run on private daemons. Otherwise connects to the standing daemon, fills in the spec's
 * placement (so the caller skips hf_hosts_plan), and returns true. Exits if the daemon is unreachable, or if an option
 * cannot be used on a standing cluster. */
bool hf_standing_find(struct hf_options *options);

/* Whether hf_standing_find returned true. */
bool hf_standing_is_used(void);

void hf_standing_start(void (*on_reply)(const Hf__Reply *reply), void (*on_lost)(void));

/* Tries to connect again after `on_lost`. Returns whether it is connected. */
bool hf_standing_reconnect(void);

/* Sends the request, and passes `fd` with it unless that is -1. */
void hf_standing_send(const Hf__Request *request, int fd);
