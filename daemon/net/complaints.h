/* Logs dropped links, with a rate limit so that no peer can flood the log. */
#pragma once

#include "daemon/net/link.h"

/* `offence` says what the other end did. */
void hf_complain(const struct hf_link *link, const char *offence);
