/* Logging the links that were dropped, at a rate that no peer can raise. */
#pragma once

#include "daemon/net/link.h"

/* `offence` says what the other end did. */
void hf_complain(const struct hf_link *link, const char *offence);
