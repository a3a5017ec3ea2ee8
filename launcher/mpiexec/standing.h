/* The connection to a standing cluster, through the control socket of this machine's daemon. */
#pragma once

#include "control.pb-c.h"
#include "launcher/mpiexec/options.h"

/* Connects, unless the job is for a private cluster. If so, also does the work of hf_hosts_plan. Exits if
 * HOLDFAST_SOCKET names a daemon that does not answer, or if an option cannot be used there. */
bool hf_standing_find(struct hf_options *options);

/* Whether hf_standing_find returned true. */
bool hf_standing_is_used(void);

void hf_standing_start(void (*on_reply)(const Hf__Reply *reply), void (*on_lost)(void));

/* After `on_lost`. Returns whether there is a daemon again. */
bool hf_standing_reconnect(void);

/* `fd` goes with it, unless it is -1. */
void hf_standing_send(const Hf__Request *request, int fd);
