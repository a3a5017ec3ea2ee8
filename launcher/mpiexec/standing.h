/* The connection to a standing cluster, through the control socket of this machine's daemon. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

/* Connects to the standing cluster, if the job is to run on one, and returns whether it is. If so, this also fills in
 * the job's hosts and mapping, so the caller must not call hf_hosts_plan. Exits if the daemon is unreachable, or if an
 * option cannot be used on a standing cluster. */
bool hf_standing_find(struct hf_options *options);

/* Whether the job runs on a standing cluster instead of private daemons. Valid after hf_standing_find. */
bool hf_standing_is_used(void);

void hf_standing_start(void (*on_reply)(const Hf__Reply *reply), void (*on_lost)(void));

/* Tries to reconnect after the connection to the daemon was lost. Returns whether there is now a connection. */
bool hf_standing_reconnect(void);

/* Sends the request, and passes `fd` with it unless that is -1. */
void hf_standing_send(const Hf__Request *request, int fd);
