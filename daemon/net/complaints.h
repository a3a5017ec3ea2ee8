/* Logs dropped links, with a rate limit so that no peer can flood the log. */
#pragma once

#include "daemon/net/link.h"

/* Logs that the link was dropped. `offence` says what the other end did, as in "sent a damaged record". */
void hf_complain(const struct hf_link *link, const char *offence);
